"""Cuts a stream into lists of a bounded length or size."""

import math
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import TypeVar

T = TypeVar("T")


def batched(items: Iterable[T], count: int) -> Iterator[list[T]]:
    """As `itertools.batched` does from Python 3.12 on."""
    rest = iter(items)
    while some := list(islice(rest, count)):
        yield some


def batched_by_size(
    items: Iterable[T], size_of: Callable[[T], float], size: float, count: float = math.inf
) -> Iterator[list[T]]:
    """A list ends with the item that brings it to that `size` or `count`."""
    some, total = [], 0.0
    for item in items:
        some.append(item)
        total += size_of(item)
        if total >= size or len(some) >= count:
            yield some
            some, total = [], 0
    if some:
        yield some
