"""What a project's labelling interface asks for, and what its results mean as labels."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any
from xml.etree import ElementTree

from nextpick.connectors.label_studio.api import LabelStudioError
from nextpick.formats.boxes import around_turned
from nextpick.tasks import TASK_SPECS, TaskSpec

_FIELDS = {"Text": "text", "HyperText": "text", "Image": "image"}
_TASKS = {
    ("Choices", "Text"): "classification",
    ("Choices", "HyperText"): "classification",
    ("Choices", "Image"): "classification",
    ("RectangleLabels", "Image"): "detection",
    ("Labels", "Text"): "tokens",
}
_VARIABLE = re.compile(r"\$(\w+(?:\.\w+)*)")

Result = list[dict[str, Any]]
"""What an annotation or a prediction holds."""


@dataclass(frozen=True)
class Control:
    """The tag that annotators label with."""

    name: str
    target: str
    task: str
    classes: list[str]
    field: str
    """The key in an item's data that it labels: `text` or `image`."""
    template: str

    @property
    def spec(self) -> TaskSpec:
        return TASK_SPECS[self.task]

    def shown(self, data: Mapping[str, Any]) -> str:
        """The text, or the image's address, that annotators get for a task's data."""
        return _VARIABLE.sub(lambda found: _look_up(data, found[1]), self.template)

    def parts(self, result: Result) -> Result:
        return [part for part in result if part.get("from_name") == self.name]

    def label(self, result: Result) -> Any:
        """None if a single choice was left open. The service checks the rest."""
        parts = self.parts(result)
        if self.spec.label == "boxes":
            return [
                _box(part) | {"label": name} for part in parts for name in part["value"]["rectanglelabels"]
            ]
        values = [part["value"] for part in parts]
        if self.spec.label == "spans":
            spans = sorted(
                (value["start"], value["end"], name) for value in values for name in value["labels"]
            )
            return [{"start": start, "end": end, "label": name} for start, end, name in spans]
        names = sorted({name for value in values for name in value["choices"]})
        if self.spec.label == "classes":
            return names
        if len(names) > 1:
            raise ValueError("several choices")
        return names[0] if names else None

    def result(self, label: Any, text: str) -> Result:
        """A label as a prediction's result, without the classes that the tag does not offer."""
        if label is None:
            return []
        tag = {"from_name": self.name, "to_name": self.target}
        if self.spec.chooses_classes:
            names = [name for name in self.spec.classes_of(label) if name in self.classes]
            return [tag | {"type": "choices", "value": {"choices": names}}] if names else []
        kind = "labels" if self.spec.label == "spans" else "rectanglelabels"
        return [
            tag
            | {"id": f"nextpick{number}", "type": kind, "value": _place(part, text) | {kind: [part["label"]]}}
            | ({"score": part["confidence"]} if "confidence" in part else {})
            for number, part in enumerate(label)
            if part["label"] in self.classes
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
    several = (tag.tag, tag.get("choice")) == ("Choices", "multiple")
    return Control(
        name=name,
        target=target.attrib["name"],
        task="multilabel" if several else _TASKS[tag.tag, target.tag],
        classes=list(dict.fromkeys(filter(None, names))),
        field=_FIELDS[target.tag],
        template=target.attrib["value"],
    )


def _look_up(data: Any, path: str) -> str:
    for key in [path] if path in data else path.split("."):
        data = data.get(key) if isinstance(data, Mapping) else None
    return "" if data is None else str(data)


def _box(part: Mapping[str, Any]) -> dict[str, float]:
    """In per cent of the image."""
    aspect = (part.get("original_width") or 1) / (part.get("original_height") or 1)
    return _inside_image(**around_turned(part["value"], part["value"].get("rotation"), aspect))


def _inside_image(x: float, y: float, width: float, height: float) -> dict[str, float]:
    (x, width), (y, height) = _clipped(x, width), _clipped(y, height)
    return {"x": x, "y": y, "width": width, "height": height}


def _clipped(start: float, length: float) -> tuple[float, float]:
    """A rounding error is left alone, or a label that was sent long ago would count as changed."""
    if start > -1e-6 and start + length < 100 + 1e-6:
        return start, length
    return max(start, 0), min(start + length, 100) - max(start, 0)


def _place(part: Mapping[str, Any], text: str) -> dict[str, Any]:
    if "start" in part:
        return {"start": part["start"], "end": part["end"], "text": text[part["start"] : part["end"]]}
    box = _inside_image(part["x"], part["y"], part["width"], part["height"])
    return {side: min(max(value, 0), 100) for side, value in box.items()} | {"rotation": 0}
