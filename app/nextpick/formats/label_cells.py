"""Labels as tables and other programs spell them."""

import ast
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import replace
from typing import Any

from nextpick.formats.batch import Batch, ambiguous_file
from nextpick.formats.cells import NO_NUMBER
from nextpick.formats.options import option

_WHOLE = re.compile(r"(-?\d+)\.0+")
_FRACTION = re.compile(r"-?\d*[.,]\d+")
_MOST_GRADES = 10
# "none" is often a class, and "None" is what Python writes for a gap.
_NO_LABEL = (NO_NUMBER - {"none"}) | {"-1", "-99", "-100", "-999", "[]", "??", "???", "todo", "to do", "tbd"}
_NO_LABEL |= {"unlabelled", "unlabeled", "not labelled", "not labeled", "no label"}
_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_LIST = re.compile(rf"(?:c?\(|\[|\{{)((?:\s*(?:{_QUOTED})(?:\s*,)?)+)\s*[\])}}]")


def plain_name(name: str) -> str:
    """What two spellings of one class share: pandas writes `1.0` for 1, and R `TRUE` for `True`."""
    if found := _WHOLE.fullmatch(name):
        return found[1]
    return name.capitalize() if name.lower() in ("true", "false") else name


def _class_key(name: str) -> str:
    plain = plain_name(" ".join(unicodedata.normalize("NFKC", name).split()))
    # Where the classes are letters, a and A are two.
    return plain.casefold().rstrip(".") or plain if len(plain) > 1 else plain


def respelled(names: Iterable[str], classes: Collection[str]) -> dict[str, str]:
    """For each name that is no class, its class's spelling, or else the commonest one among the names."""
    counts = Counter(names)
    if not (unknown := counts.keys() - classes):
        return {}
    ranked = sorted(unknown, key=lambda n: (n != plain_name(n.strip()), -counts[n], len(n), n), reverse=True)
    spellings = {_class_key(name): name for name in ranked}
    declared: dict[str, set[str]] = {}
    for name in classes:
        declared.setdefault(_class_key(name), set()).add(name)
    found = {}
    for name in unknown:
        alike = declared.get(_class_key(name)) or {spellings[_class_key(name)]}
        # Between declared classes that differ in case, the case decides.
        if len(alike) > 1:
            alike = {own for own in alike if plain_name(own.strip()) == plain_name(name.strip())}
        if alike and name not in alike:
            found[name] = min(alike)
    return found


def names_in(cell: str) -> list[str] | None:
    """The names in a list that Python, NumPy or R has written as text, such as `['a' 'b']`."""
    if re.fullmatch(r"\[\s*\d+(\s+\d+)+\s*\]", cell):
        return re.findall(r"\d+", cell)
    with suppress(SyntaxError, ValueError):
        if found := _LIST.fullmatch(cell.strip()):
            return [ast.literal_eval(name) for name in re.findall(_QUOTED, found[1])]
    return None


def without_unlabelled(batch: Batch, unlabelled: str | None) -> Batch:
    if unlabelled is None or batch.labels is None:
        return batch
    return replace(
        batch, labels=[None if means_unlabelled(label, unlabelled) else label for label in batch.labels]
    )


def means_unlabelled(label: Any, unlabelled: str | None) -> bool:
    return unlabelled is not None and _class_key(str(label)) in map(_class_key, unlabelled.split(","))


def _placeholders(new: Collection[str], known: Collection[str]) -> list[str]:
    """The new names that may mean that an item has no label."""
    every = set(map(_class_key, [*new, *known]))
    # These are the ends of a scale.
    meant = {"-1"} if every <= {"-1", "0", "1", "+1"} or "-2" in every else {"-"} if "+" in every else set()
    # Among codes such as EU and AS, it is North America.
    if len(every) > 1 and all(re.fullmatch("[A-Z]{2}", name) for name in (*new, *known)):
        meant.add("na")
    return sorted(name for name in new if name == "None" or _class_key(name) in _NO_LABEL - meant)


def unlikely_classes(
    new: Iterable[str], known: Collection[str] = (), *, in_python: bool = False
) -> list[str]:
    """Why some of the labels that nobody has declared were hardly meant as classes."""
    plain = {name: _class_key(name) for name in sorted(new)}
    how = "classes=" if in_python else "--classes"
    declare = f"If it is a class, declare the pool's classes first ({how})."
    reasons = []
    if gaps := _placeholders(plain, known):
        remedy = "replace it with NaN" if in_python else f"set {option('unlabelled')} to {','.join(gaps)}"
        reasons.append(
            f"The label {gaps[0]!r} may mean that an item has no label. If so, {remedy}. {declare}"
        )
    for name in [name for name in plain if names_in(name) or re.search(r"\w#\w", name)][:1]:
        reasons.append(f"The label {name!r} looks like several. If so, set the task to multilabel. {declare}")
    if (count := sum(map(bool, map(_FRACTION.fullmatch, plain.values())))) > _MOST_GRADES:
        reasons.append(
            f"The labels are {count:,} different fractions. If they are quantities, set the task to "
            f"regression. If they are classes, declare them first ({how})."
        )
    return reasons


def check_new_classes(new: Iterable[str], known: Collection[str]) -> None:
    for reason in unlikely_classes(new := list(new), known):
        error = ambiguous_file(reason, field="label")
        error.facts = {"placeholders": found} if (found := _placeholders(new, known)) else {}
        raise error
