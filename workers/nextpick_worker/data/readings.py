"""What a network makes of an item's words or patches. It is large, so it is only ever kept in memory."""

import hashlib
import json
import math
from collections import OrderedDict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, Protocol, TypeVar

import numpy as np

from nextpick_engine.pool import Mask, Rows
from nextpick_worker.data.run import Run

KEPT_BYTES = 512 * 2**20
"""For all pools together. What was used longest ago goes first."""
ROOM = KEPT_BYTES * 7 // 16
"""For one set of items: those that a head learns from, or those that it ranks."""
_ENTRY_BYTES = 1024


class Sized(Protocol):
    @property
    def nbytes(self) -> int: ...


T = TypeVar("T", bound=Sized)


class _Entry(NamedTuple):
    version: int
    digest: bytes
    reading: Any
    nbytes: int


_kept: OrderedDict[tuple[Hashable, int], _Entry] = OrderedDict()


@dataclass(frozen=True)
class Readings(Generic[T]):
    run: Run
    network: Hashable
    compute: Callable[[Sequence[Any]], Sequence[T | None]]
    """From items' data. None for an item that cannot be read."""
    work: Callable[[Any], float]
    """For an item's data, the share that it takes of one round's reading."""
    page: int
    remark: Callable[[T], str] = lambda _: ""
    """A warning for the job that uses the reading."""

    @property
    def _owner(self) -> Hashable:
        return self.run.pool.id, self.run.pool.created_at, self.network

    def are_kept(self, rows: Rows) -> Mask:
        owner = self._owner
        return np.isin(rows, [row for own, row in _kept if own == owner])

    def read(self, rows: Rows, rounds: float = math.inf, at_least: int = 0) -> dict[int, T]:
        """Those of the first rows that fit in `ROOM`.

        Once it has done the work of so many `rounds` and has `at_least` items, it only takes what is kept.
        """
        found: dict[int, T] = {}
        owner, room, waiting, only_kept = self._owner, ROOM, rows, False
        while len(waiting) and room > 0:
            may_read = rounds > 0 or len(found) < at_least
            if not may_read and not only_kept:
                waiting, only_kept = waiting[self.are_kept(waiting)], True
            page = waiting[: self.page].tolist()
            count, work = self._refresh(page, min(rounds, 1), at_least - len(found))
            count, rounds = count if may_read else len(page), rounds - work
            for row in page[:count]:
                if entry := _kept.get((owner, row)):
                    _kept.move_to_end((owner, row))
                    room -= entry.nbytes
                    if entry.reading is not None:
                        found[row] = entry.reading
            waiting = waiting[count:]
        _evict()
        self.run.warnings.extend({self.remark(one) for one in found.values()} - {"", *self.run.warnings})
        return found

    def _refresh(self, rows: list[int], rounds: float, at_least: int) -> tuple[int, float]:
        """Reads what is missing or outdated. Gives how many rows it got through, and the work done."""
        self.run.monitor.tick()
        owner, version = self._owner, self.run.pool.version
        unsure = [row for row in rows if (owner, row) not in _kept or _kept[owner, row].version != version]
        data = self.run.reader.each_data(unsure) if unsure else ()
        due, count, work = list[tuple[int, bytes, Any]](), len(rows), 0.0
        for row, one in zip(unsure, data, strict=True):
            digest = hashlib.sha256(json.dumps(one).encode()).digest()
            if (entry := _kept.pop((owner, row), None)) and entry.digest == digest:
                _kept[owner, row] = entry._replace(version=version)
            elif work < rounds or (work < 1 and len(due) < at_least):
                due.append((row, digest, one))
                work += self.work(one)
            else:
                count = min(count, rows.index(row))
        for (row, digest, _), reading in zip(due, self.compute([one for *_, one in due]), strict=True):
            size = _ENTRY_BYTES + (0 if reading is None else reading.nbytes)
            _kept[owner, row] = _Entry(version, digest, reading, size)
        return count, work


def _evict() -> None:
    excess = sum(entry.nbytes for entry in _kept.values()) - KEPT_BYTES
    while excess > 0:
        excess -= _kept.popitem(last=False)[1].nbytes
