"""Labels as tables and other programs spell them."""

import ast
import re
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from nextpick.formats.batch import Batch
from nextpick.formats.options import option

_WHOLE = re.compile(r"(-?\d+)\.0+")
_FRACTION = re.compile(r"-?\d*[.,]\d+")
_MOST_GRADES = 10
_MARKS = {"-1", "-100", "-999", "na", "n/a", "#n/a", "nan", "<na>", "none", "null", "?", "-", "[]", "todo"}
_MARKS |= {"unlabelled", "unlabeled"}
_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_LIST = re.compile(rf"(?:c?\(|\[|\{{)((?:\s*(?:{_QUOTED})(?:\s*,)?)+)\s*[\])}}]")


def plain_name(name: str) -> str:
    """What two spellings of one class share: pandas writes `1.0` for 1, and R `TRUE` for `True`."""
    if found := _WHOLE.fullmatch(name):
        return found[1]
    return name.capitalize() if name.lower() in ("true", "false") else name


def respelled(names: Iterable[str], classes: Collection[str]) -> dict[str, str]:
    """For each name that is no class, the class that is another spelling of it, if there is one."""
    if not (unknown := set(names).difference(classes)):
        return {}
    spellings = {plain_name(name): name for name in sorted(unknown, key=len, reverse=True)}
    spellings |= {plain_name(name): name for name in classes}
    return {name: own for name in unknown if (own := spellings[plain_name(name)]) != name}


def names_in(cell: str) -> list[str] | None:
    """Of a list that Python, NumPy or R has written as text, such as `['a' 'b']`."""
    if re.fullmatch(r"\[\s*\d+(\s+\d+)+\s*\]", cell):
        return re.findall(r"\d+", cell)
    with suppress(SyntaxError, ValueError):
        if found := _LIST.fullmatch(cell.strip()):
            return [ast.literal_eval(name) for name in re.findall(_QUOTED, found[1])]
    return None


def without_marks(batch: Batch, marks: str | None) -> Batch:
    """`marks` is the option `unlabelled`."""
    if marks is None or batch.labels is None:
        return batch
    return replace(batch, labels=[None if is_mark(label, marks) else label for label in batch.labels])


def is_mark(label: Any, marks: str | None) -> bool:
    return marks is not None and plain_name(str(label)) in map(plain_name, map(str.strip, marks.split(",")))


def doubts(classes: Iterable[str]) -> list[str]:
    """Warnings about new classes that were hardly meant as one."""
    found: dict[Any, str] = {}
    for name in (names := sorted(classes)):
        if plain_name(name).lower() in _MARKS:
            found[name] = (
                f"The label {name!r} became a class. If it means that an item has no label, "
                f"set {option('unlabelled')} to {name}."
            )
        elif names_in(name) or re.search(r"\w#\w", name):
            found[None] = f"The label {name!r} became one class. If it is several, the task is multilabel."
    if (count := sum(map(bool, map(_FRACTION.fullmatch, map(plain_name, names))))) > _MOST_GRADES:
        found[float] = f"{count:,} numbers became classes. If they are quantities, the task is regression."
    return list(found.values())


def by_number(declared: Sequence[str], classes: Collection[str]) -> dict[str, str]:
    """A pool may know a file's classes by their numbers alone, as an earlier release read them."""
    numbers = {name: str(number) for number, name in enumerate(declared)}
    return numbers if classes and {*classes} <= {"-1", *numbers.values()} - {*declared} else {}
