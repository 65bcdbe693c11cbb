"""How one kind of label is read, renamed and agreed on."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from pydantic import TypeAdapter, ValidationError
from pydantic_core import from_json

from nextpick_engine.labels.votes import weigh
from nextpick_server.core.errors import invalid_item

Label = Any
"""A JSON value in the task's shape."""


ErrorRates = Sequence[float | None]
"""Of the annotators who gave some labels, in their order. None is not known."""


def weighed(labels: Sequence[Label], rates: ErrorRates) -> Label:
    """The likeliest of the labels, which come oldest first. The newest wins among equals."""
    by_text = {json.dumps(label): label for label in labels}
    return by_text[weigh([json.dumps(label) for label in labels], rates, [False] * len(labels))[0]]


def json_in_cell(cell: Any) -> Any:
    return from_json(cell) if isinstance(cell, str) else cell


def rename_parts(parts: Label, names: Mapping[str, str]) -> Label:
    return [{**part, "label": names[part["label"]]} if part.get("label") in names else part for part in parts]


@dataclass(frozen=True)
class LabelRules:
    shape: str
    """A label, in words."""
    adapter: TypeAdapter[Any]
    rename: Callable[[Label, Mapping[str, str]], Label] = rename_parts
    consensus: Callable[[Sequence[Label], ErrorRates], Label] = weighed
    agreement: Callable[[Label, Label], float] | None = None
    """From 0 to 1, where labels can agree without being equal."""
    from_cell: Callable[[Any], Any] = json_in_cell
    """Reads a snapshot's label, which may have come from a cell of a table."""
    check_against: Callable[[Label, Mapping[str, Any]], None] | None = None
    """Raises ValueError if the label does not fit the item's `data`."""
    extend: Callable[[Label, Label], Label] | None = None
    """Adds a label to the one before it, where an item is labelled bit by bit."""
    is_whole: Callable[[Label], bool] = lambda _: True

    def read(self, item: str, value: Any, data: Mapping[str, Any] | None, *, cell: bool = False) -> Label:
        """The label in its stored form, or a refusal that names the item."""
        try:
            if cell:
                value = self.from_cell(value)
            label = self.adapter.dump_python(self.adapter.validate_python(value), exclude_none=True)
            if self.check_against is not None and data is not None:
                self.check_against(label, data)
            return label
        except ValidationError as error:
            first = error.errors()[0]
            place = ".".join(["label", *map(str, first["loc"])])
            cause = f"{place}: {first['msg'].removeprefix('Value error, ')}"
        except ValueError as error:
            cause = str(error)
        raise invalid_item("invalid_label", item, "label", f"{cause}. A label here is {self.shape}.")
