"""Flags that several commands share."""

import json
import re
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, BadParameter, Option

from nextpick.formats.options import FileOptions, ReadOptions

Url = Annotated[
    str | None,
    Option(help="The service. Default: NEXTPICK_URL, or http://127.0.0.1:8000.", metavar="URL"),
]
PoolName = Annotated[str, Option("--pool", "-p", help="The pool's name.")]
AsJson = Annotated[bool, Option("--json", help="Print the whole answer, as one JSON object a line.")]
Yes = Annotated[bool, Option("--yes", "-y", help="Do not ask.")]
Limit = Annotated[int | None, Option(min=1, help="Show at most this many.")]
Wait = Annotated[float, Option(min=0, help="Seconds to wait for a result that is up to date.")]
ItemId = Annotated[str, Argument(metavar="ID")]
Ids = Annotated[list[str], Argument(metavar="ID...")]
OptionalIds = Annotated[list[str] | None, Argument(metavar="[ID]...")]
Annotator = Annotated[str | None, Option("--annotator", "-a", help="The annotator's name.")]
OwnOnly = Annotated[
    bool | None,
    Option(
        "--own-only/--overwrite",
        help="Whether someone else's answer is left alone. It is if you give a name.",
    ),
]
Source = Annotated[
    Path,
    Argument(metavar="FILE", help="A table, JSON, text, NPZ, another tool's export, or a folder of images."),
]
Params = Annotated[
    list[str] | None, Option("--param", metavar="NAME=VALUE", help="A strategy's parameter; repeatable.")
]
Filter = Annotated[
    str | None, Option(metavar="JSON", help="""Pick only items whose metadata matches: '{"lang": "en"}'.""")
]
Task = Annotated[
    str | None, "classification (the default), multilabel, regression, detection, tokens, segmentation."
]
ClassNames = Annotated[str | None, "The classes: with commas between, as a JSON list, or a file of them."]


@dataclass(frozen=True)
class FileFlags(FileOptions):
    text_column: Annotated[
        list[str] | None, "That of texts. Several, repeated or with commas between, are joined."
    ] = None
    header_row: Annotated[int | None, Option(min=0, help="Counted from 1. With 0 there is no header.")] = None
    format: Annotated[str | None, "Where the file's name does not tell it: csv, coco, ..."] = None

    @property
    def file_format(self) -> str | None:
        return self.format or ("coco" if self.coco_annotations else None)

    def read_options(self, **fixed: Any) -> ReadOptions:
        flags = {name: value for name, value in asdict(self).items() if name != "format"}
        flags["text_column"] = ",".join(self.text_column or ()) or None
        return ReadOptions(**flags | fixed)


@dataclass(frozen=True)
class PoolFlags:
    task: Task = None
    classes: ClassNames = None
    strategy: Annotated[str | None, "See `nextpick strategies`. A new pool has auto."] = None
    params: Params = None
    batch_size: Annotated[int | None, Option("--batch-size", "-k", help="Items in each ranking.")] = None
    auto_select: Annotated[bool | None, "Keep the ranking full and fresh. On in a new pool."] = None
    embedder: Annotated[str | None, "The model for raw text or images: auto, a name, or none."] = None
    labels_per_item: Annotated[int | None, "How many annotators label each item."] = None
    experts: Annotated[str | None, "Annotators whose answer settles an item, with commas between them."] = (
        None
    )
    holdout_share: Annotated[float | None, "Of the queue: random, and only for testing."] = None
    control_share: Annotated[float | None, "Of the queue: random, to measure labels saved."] = None
    lease_seconds: Annotated[float | None, "How long an annotator holds an item."] = None
    box_unit: Annotated[str | None, "Of boxes: pixels, fraction or percent."] = None
    other: Annotated[
        list[str] | None, Option("--set", metavar="NAME=VALUE", help="Any other setting; repeatable.")
    ] = None

    def settings(self) -> dict[str, Any]:
        flags = asdict(self) | {"classes": names(self.classes), "params": pairs(self.params, "--param")}
        settings = {name: value for name, value in flags.items() if value is not None and name != "other"}
        if described := {name: text for name, text in _class_file(self.classes).items() if text}:
            settings["class_descriptions"] = described
        if self.experts is not None:
            settings["experts"] = [name.strip() for name in self.experts.split(",") if name.strip()]
        if self.embedder == "none":
            settings["embedder"] = None
        return (pairs(self.other, "--set") or {}) | settings


def pairs(texts: list[str] | None, flag: str) -> dict[str, Any] | None:
    """A value is JSON if it can be read as JSON, and else text."""
    if not texts:
        return None
    values: dict[str, Any] = {}
    for text in texts:
        name, equals, value = text.partition("=")
        if not equals or name in values:
            raise BadParameter(f"give each name once, as NAME=VALUE, not {text!r}.", param_hint=flag)
        try:
            values[name] = json.loads(value)
        except ValueError:
            values[name] = value
    return values


def json_value(text: str | None, flag: str) -> Any:
    try:
        return None if text is None else json.loads(text)
    except ValueError as error:
        raise BadParameter(f"not valid JSON: {error}.", param_hint=flag) from None


def names(text: str | None) -> list[str] | None:
    if text is None or text.lstrip().startswith("["):
        listed: list[str] | None = json_value(text, "--classes")
        return listed
    return list(_class_file(text)) or [name.strip() for name in text.split(",")]


def _class_file(text: str | None) -> dict[str, str | None]:
    """Each class with its description, if the text names a file."""
    if text is None or not re.fullmatch(r"[^,]*\.(txt|names|jsonl?|ya?ml|[ct]sv|xlsx)", text, re.IGNORECASE):
        return {}
    from nextpick.formats.class_lists import read_classes

    return read_classes(Path(text))
