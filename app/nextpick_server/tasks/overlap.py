"""Agreement between two people's spans or boxes, which are hardly ever equal to the pixel."""

from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import combinations
from math import fsum
from typing import Any, NamedTuple

from nextpick_server.tasks.task import ErrorRates, Label, weighed

LEAST_OVERLAP = 0.5
# Keeps the work linear where thousands of parts lie on top of each other.
_MOST_NEIGHBOURS = 64


class Part(NamedTuple):
    """A span is a box of height 1."""

    label: str
    left: float
    top: float
    right: float
    bottom: float

    @property
    def middle(self) -> float:
        return (self.left + self.right) / 2


AsPart = Callable[[dict[str, Any]], Part]


def f1(as_part: AsPart, one: Label, other: Label) -> float:
    """The share of all parts that pair up, with one class and an intersection over union of at least 0.5."""
    if one == other:
        return 1
    ours, theirs = sorted(sorted(map(as_part, label)) for label in (one, other))
    equal = Counter(ours) & Counter(theirs)
    ours, theirs = ([*(Counter(parts) - equal).elements()] for parts in (ours, theirs))
    ours_paired, theirs_paired = set(), set()
    for _, mine, yours in sorted(_overlapping(ours, theirs), reverse=True):
        if mine not in ours_paired and yours not in theirs_paired:
            ours_paired.add(mine)
            theirs_paired.add(yours)
    return 2 * (equal.total() + len(ours_paired)) / (len(one) + len(other))


def most_agreed(as_part: AsPart, labels: Sequence[Label], rates: ErrorRates) -> Label:
    """The label that agrees best with the others. They come oldest first, and the newest wins a tie."""
    if len(labels) <= 2:
        return weighed(labels, rates)
    scores = defaultdict(list)
    for pair in combinations(range(len(labels)), 2):
        score = f1(as_part, labels[pair[0]], labels[pair[1]])
        for index in pair:
            scores[index].append(score)
    return labels[max(scores, key=lambda index: (fsum(scores[index]), labels.count(labels[index]), index))]


def _overlapping(ours: list[Part], theirs: list[Part]) -> Iterator[tuple[float, int, int]]:
    """Parts that overlap by half hold each other's middles, so a binary search finds the candidates."""
    order = sorted((part.label, part.middle, index) for index, part in enumerate(theirs))
    for mine, part in enumerate(ours):
        centre = bisect_left(order, (part.label, part.middle))
        first = max(bisect_left(order, (part.label, part.left)), centre - _MOST_NEIGHBOURS)
        end = min(bisect_right(order, (part.label, part.right, len(order))), centre + _MOST_NEIGHBOURS)
        for *_, yours in order[first:end]:
            if (overlap := _intersection_over_union(part, theirs[yours])) >= LEAST_OVERLAP:
                yield overlap, mine, yours


def _intersection_over_union(a: Part, b: Part) -> float:
    width, height = min(a.right, b.right) - max(a.left, b.left), min(a.bottom, b.bottom) - max(a.top, b.top)
    shared = max(0, width) * max(0, height)
    areas = (a.right - a.left) * (a.bottom - a.top) + (b.right - b.left) * (b.bottom - b.top)
    return shared / (areas - shared) if areas > shared else 0
