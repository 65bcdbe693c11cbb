"""One class for an item, or any number of them."""

import re
from collections.abc import Sequence
from contextlib import suppress
from operator import itemgetter
from typing import Annotated, Any

from pydantic import AfterValidator, Field, TypeAdapter
from pydantic_core import from_json

from nextpick.formats.label_cells import names_in
from nextpick.schemas.fields import MAX_CLASSES, ClassName
from nextpick_server.tasks.task import ErrorRates, Label, LabelRules, weighed


def _class_in_cell(cell: Any) -> Any:
    if isinstance(cell, list) and len(cell) == 1:
        cell = cell[0]
    if isinstance(cell, bool):
        return str(cell)
    # One gap turns a column of integers into floats.
    return int(cell) if isinstance(cell, float) and cell.is_integer() else cell


ONE_CLASS = LabelRules(
    shape="the name of a class",
    adapter=TypeAdapter(ClassName),
    rename=lambda label, names: names.get(label, label),
    from_cell=_class_in_cell,
)


def _chosen_by_half(labels: Sequence[Label], rates: ErrorRates) -> Label:
    def is_chosen(name: str) -> bool:
        # A class is kept in a tie, which the last vote wins.
        votes = sorted(zip((name in label for label in labels), rates, strict=True), key=itemgetter(0))
        return bool(weighed(*zip(*votes, strict=True)))

    return sorted(filter(is_chosen, {name for label in labels for name in label}))


def _names_in_cell(cell: Any) -> Any:
    if not isinstance(cell, str):
        return cell
    if cell.lstrip().startswith("["):
        with suppress(ValueError):
            return from_json(cell)
    if names := names_in(cell):
        return names
    if re.search(r"^\s*\[|[,;|]|\w#\w", cell):
        raise ValueError(f'{cell[:40]!r} could be one class or several. Write it as JSON, like ["a", "b"]')
    return [cell]


ANY_CLASSES = LabelRules(
    shape="a list of class names",
    adapter=TypeAdapter(
        Annotated[
            list[ClassName], Field(max_length=MAX_CLASSES), AfterValidator(lambda names: sorted(set(names)))
        ]
    ),
    rename=lambda label, names: sorted({names.get(name, name) for name in label}),
    consensus=_chosen_by_half,
    from_cell=_names_in_cell,
)
