"""What a project's labelling interface asks for, and what its results mean as labels."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any
from xml.etree import ElementTree

from nextpick.connectors.label_studio.api import LabelStudioError

_FIELDS = {"Text": "text", "HyperText": "text", "Image": "image"}
_TASKS = {
    ("Choices", "Text"): "classification",
    ("Choices", "HyperText"): "classification",
    ("Choices", "Image"): "classification",
    ("RectangleLabels", "Image"): "detection",
    ("Labels", "Text"): "tokens",
}
_VARIABLE = re.compile(r"\$(\w+(?:\.\w+)*)")


@dataclass(frozen=True)
class Control:
    """The tag that annotators label with."""

    name: str
    target: str
    task: str
    classes: list[str]
    field: str
    """Of an item's data: `text` or `image`."""
    template: str

    def shown(self, data: Mapping[str, Any]) -> str:
        """The text, or the image's address, that annotators get for a task's data."""
        return _VARIABLE.sub(lambda found: _look_up(data, found[1]), self.template)

    def label(self, result: Sequence[Mapping[str, Any]]) -> Any:
        """None if a single choice was left open. The service checks the rest."""
        parts = [part for part in result if part.get("from_name") == self.name]
        if self.task == "detection":
            return [
                _box(part) | {"label": name} for part in parts for name in part["value"]["rectanglelabels"]
            ]
        values = [part["value"] for part in parts]
        if self.task == "tokens":
            spans = sorted(
                (value["start"], value["end"], name) for value in values for name in value["labels"]
            )
            return [{"start": start, "end": end, "label": name} for start, end, name in spans]
        names = sorted({name for value in values for name in value["choices"]})
        if self.task == "multilabel":
            return names
        if len(names) > 1:
            raise ValueError("several choices")
        return names[0] if names else None

    def classes_of(self, label: Any) -> list[str]:
        if self.task == "classification":
            return [label]
        return [part if self.task == "multilabel" else part["label"] for part in label]

    def prelabel(self, name: str | None) -> list[dict[str, Any]]:
        if name not in self.classes:
            return []
        return [
            {"from_name": self.name, "to_name": self.target, "type": "choices", "value": {"choices": [name]}}
        ]


def find_control(label_config: str, name: str | None) -> Control:
    tags = list(ElementTree.fromstring(label_config or "<View/>").iter())
    named = {tag.get("name"): tag for tag in tags}
    usable = {
        tag.get("name", ""): (tag, target)
        for tag in tags
        if (target := named.get(tag.get("toName", ""))) is not None
        and (tag.tag, target.tag) in _TASKS
        and tag.get("perRegion") != "true"
        and target.get("value")
        and (target.tag == "Image" or target.get("valueType") != "url")
    }
    if not usable:
        raise LabelStudioError(
            "The project's labelling interface has none of: Choices on a text or image in the task's data, "
            "RectangleLabels on an Image, Labels on a Text."
        )
    if name is None and len(usable) == 1:
        (name,) = usable
    if name not in usable:
        raise LabelStudioError(f"Name the tag to learn from with --control: {', '.join(usable)}.")
    tag, target = usable[name]
    # Results hold a class's alias where it has one.
    names = [
        option.get("alias") or option.get("value") for option in tag if option.tag in ("Choice", "Label")
    ]
    return Control(
        name=name,
        target=target.attrib["name"],
        task="multilabel"
        if (tag.tag, tag.get("choice")) == ("Choices", "multiple")
        else _TASKS[tag.tag, target.tag],
        classes=list(dict.fromkeys(filter(None, names))),
        field=_FIELDS[target.tag],
        template=target.attrib["value"],
    )


def _look_up(data: Any, path: str) -> str:
    for key in [path] if path in data else path.split("."):
        data = data.get(key) if isinstance(data, Mapping) else None
    return "" if data is None else str(data)


def _box(part: Mapping[str, Any]) -> dict[str, float]:
    """In per cent of the image. A rectangle turned about its first corner gives the upright one around it."""
    x, y, width, height = (part["value"][side] for side in ("x", "y", "width", "height"))
    if angle := math.radians(part["value"].get("rotation") or 0):
        aspect = (part.get("original_width") or 1) / (part.get("original_height") or 1)
        corners = [(across, down) for across in (0, width) for down in (0, height)]
        xs = [x + across * math.cos(angle) - down / aspect * math.sin(angle) for across, down in corners]
        ys = [y + across * aspect * math.sin(angle) + down * math.cos(angle) for across, down in corners]
        x, y, width, height = min(xs), min(ys), max(xs) - min(xs), max(ys) - min(ys)
    return {"x": x, "y": y, "width": width, "height": height}
