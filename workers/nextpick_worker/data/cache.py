"""The worker's copies of layers: memory-mapped files that follow the database chunk by chunk.

The files have no name, so they last as long as the process. Nothing of a user's is left on disk after a
crash, and no file from an earlier run has to be trusted.
"""

import errno
import logging
import math
import mmap
import os
import sys
import tempfile
import threading
from collections import OrderedDict
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from nextpick_engine.monitor import Monitor
from nextpick_engine.numerics.storage import drop_resident
from nextpick_engine.pool import Floats, Mask, Ragged, Rows
from nextpick_server.core.db import Database
from nextpick_server.store import layers
from nextpick_server.store.layers import RAGGED, Chunk, Layer

log = logging.getLogger(__name__)

C = TypeVar("C", bound="LayerCopy")
_Key = tuple[str, tuple[int, ...]]
"""A layer's uid, and a shard's chunks or none for all of it."""

# Each takes two file descriptors.
_MOST_COPIES = 400
_CHECKED_BYTES = 2**27
_CHECK_BLOCK_BYTES = 2**25


def is_disk_full(error: Exception) -> bool:
    return isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT)


def _checksums(entries: Floats) -> NDArray[np.uint32]:
    sums: NDArray[np.uint32] = entries.view(np.uint32).sum(tuple(range(1, entries.ndim)), np.uint32)
    return sums


class LayerCopy:
    def __init__(self, layer: Layer, folder: Path) -> None:
        self.layer = layer
        self.versions = np.zeros(0, np.int64)
        """For each row, the snapshot that its entry came with. Zero where it has none."""
        self.last_chunk = (0, 0)
        """The version and id of the newest chunk applied."""
        self._starts, self._counts = np.zeros(0, np.int64), np.zeros(0, np.int64)
        self._used = 0
        self._file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115
        self._map: mmap.mmap | None = None
        self._entries: Floats = np.zeros((0, *layer.shape), np.float32)
        self._sums = np.zeros(0, np.uint32)
        self._checks = 0

    @property
    def size(self) -> int:
        return self._entries.nbytes

    def has(self, row_count: int) -> Mask:
        return self.versions[:row_count] > 0

    def dense(self, row_count: int) -> Floats:
        return self._entries[:row_count]

    def ragged(self, row_count: int) -> Ragged:
        return Ragged(self._entries[: self._used], self._starts[:row_count], self._counts[:row_count])

    def is_bloated(self) -> bool:
        """Ragged entries are appended, so overridden ones pile up."""
        return self._used > 2 * int(self._counts.sum()) + 100_000

    def is_intact(self, monitor: Monitor) -> bool:
        """Damaged numbers would silently give wrong picks.

        A big copy has every n-th entry checked, and other ones each time, which takes milliseconds.
        """
        if os.fstat(self._file.fileno()).st_size < self.size:
            return False
        self._checks += 1
        stride = self.size // _CHECKED_BYTES + 1
        block = stride * (_CHECK_BLOCK_BYTES * len(self._entries) // max(1, stride * self.size) + 1)
        for start in range(self._checks % stride, len(self._entries), block):
            monitor.tick()
            some = slice(start, start + block, stride)
            if not np.array_equal(_checksums(self._entries[some]), self._sums[some]):
                return False
        return True

    def make_room(self, row_count: int) -> None:
        if (more := row_count - len(self.versions)) > 0:
            if self.layer.kind in RAGGED:
                self._starts, self._counts = np.pad(self._starts, (0, more)), np.pad(self._counts, (0, more))
            else:
                self._reserve(row_count)
            self.versions = np.pad(self.versions, (0, more))

    def apply(self, chunk: Chunk, version: int) -> None:
        if chunk.counts is None:
            self._entries[chunk.rows] = chunk.numbers
            self._sums[chunk.rows] = _checksums(chunk.numbers)
        else:
            end = self._used + len(chunk.numbers)
            if end > len(self._entries):
                self._reserve(end + end // 2)
            self._entries[self._used : end] = chunk.numbers
            self._sums[self._used : end] = _checksums(chunk.numbers)
            self._starts[chunk.rows] = self._used + np.cumsum(chunk.counts) - chunk.counts
            self._counts[chunk.rows] = chunk.counts
            self._used = end
        self.versions[chunk.rows] = version

    def release_memory(self) -> None:
        """The pages stay in the file, and are read again when they are next touched."""
        # Windows has no such call.
        if self._map is not None and hasattr(mmap, "MADV_DONTNEED"):
            self._map.madvise(mmap.MADV_DONTNEED)

    def _reserve(self, entries: int) -> None:
        size = entries * math.prod(self.layer.shape) * 4
        if sys.platform == "linux":
            # With the blocks taken now, a full disk is an error here and not a SIGBUS later.
            os.posix_fallocate(self._file.fileno(), self.size, size - self.size)
        # Windows cannot resize a file that is mapped, but grows it to fit a new map.
        elif sys.platform != "win32":
            self._file.truncate(size)
        self._map = mmap.mmap(self._file.fileno(), size)
        self._entries = np.frombuffer(self._map, np.float32).reshape(entries, *self.layer.shape)
        self._sums = np.pad(self._sums, (0, entries - len(self._sums)))

    def __del__(self) -> None:
        self._file.close()


class ShardCopy(LayerCopy):
    """The entries of some chunks of a dense layer, one after another."""

    def __init__(self, layer: Layer, folder: Path) -> None:
        super().__init__(layer, folder)
        self.rows = np.zeros(0, np.int32)
        self.chunk_count = 0

    def append(self, chunk: Chunk) -> None:
        start, end = len(self.rows), len(self.rows) + len(chunk.rows)
        self.make_room(end)
        self.apply(Chunk(np.arange(start, end), chunk.numbers), 1)
        self.rows = np.concatenate([self.rows, chunk.rows])

    def places(self, rows: Rows) -> Rows:
        """The place of each row's latest entry. The rows must be there."""
        order = np.argsort(self.rows, kind="stable")
        found = order[np.searchsorted(self.rows[order], rows, "right") - 1]
        if not np.array_equal(self.rows[found], rows):
            raise LookupError("The pool's chunks have changed.")
        return found


class Cache:
    def __init__(self, db: Database, folder: Path, max_bytes: int, memory_bytes: int | None) -> None:
        self._db, self._folder, self._max_bytes, self._memory_bytes = db, folder, max_bytes, memory_bytes
        self._copies: OrderedDict[_Key, LayerCopy] = OrderedDict()
        self._lock = threading.Lock()
        self._work: tuple[str, dict[str, Any]] | None = None
        self.chunks_fetched = 0

    def get(self, layer: Layer, version: int, row_count: int, monitor: Monitor) -> LayerCopy:
        """The layer as it was at `version`."""
        key = (layer.uid, ())
        return self._making_room(key, partial(self._follow, key, layer, version, row_count, monitor))

    def has_whole(self, layer: Layer) -> bool:
        return (layer.uid, ()) in self._copies

    def shard(self, layer: Layer, chunk_ids: Sequence[int], monitor: Monitor) -> ShardCopy:
        key = (layer.uid, tuple(chunk_ids))
        return self._making_room(key, partial(self._fill, key, layer, monitor))

    def work_of(self, name: str, read: Callable[[], dict[str, Any]]) -> dict[str, Any]:
        """What the parts of one round all compute, read once."""
        if (held := self._work) is None or held[0] != name:
            held = self._work = name, read()
        return held[1]

    def forget_work(self) -> None:
        self._work = None

    def _making_room(self, key: _Key, load: Callable[[], C]) -> C:
        while True:
            try:
                return load()
            except OSError as error:
                with self._lock:
                    oldest = next((other for other in self._copies if other != key), None)
                    if oldest is None or not is_disk_full(error):
                        raise
                    del self._copies[oldest]

    def _take(self, key: _Key, layer: Layer, kind: type[C], monitor: Monitor, version: int = 0) -> C:
        """The copy that is held, or an empty one if that is damaged, bloated or newer than `version`."""
        with self._lock:
            copy = self._copies.pop(key, None)
        if copy is not None and not copy.is_intact(monitor):
            log.warning("A cached copy was damaged, and is fetched again.")
            copy = None
        if not isinstance(copy, kind) or copy.is_bloated() or copy.last_chunk[0] > version:
            copy = kind(layer, self._folder)
        with self._lock:
            self._copies[key] = copy
        return copy

    def _fill(self, key: _Key, layer: Layer, monitor: Monitor) -> ShardCopy:
        copy = self._take(key, layer, ShardCopy, monitor)
        for chunk in layers.read_each(self._db, layer, key[1][copy.chunk_count :]):
            monitor.tick()
            if chunk is not None:
                self._evict(chunk.numbers.nbytes)
                copy.append(chunk)
            copy.chunk_count += 1
            self.chunks_fetched += 1
        return copy

    def _follow(self, key: _Key, layer: Layer, version: int, row_count: int, monitor: Monitor) -> LayerCopy:
        copy = self._take(key, layer, LayerCopy, monitor, version)
        copy.make_room(row_count)
        self._evict()
        with self._db.read() as conn:
            stored = [(since, chunk_id) for chunk_id, since in layers.log(conn, layer, version)]
        missing = [entry for entry in stored if entry > copy.last_chunk]
        fetched = layers.read_each(self._db, layer, [chunk_id for _, chunk_id in missing])
        for done, ((since, chunk_id), chunk) in enumerate(zip(missing, fetched, strict=True)):
            monitor.tick(done / len(missing))
            if chunk is not None:
                copy.make_room(int(chunk.rows.max(initial=0)) + 1)
                copy.apply(chunk, since)
            copy.last_chunk = (since, chunk_id)
            self.chunks_fetched += 1
        return copy

    def keep_to_memory_budget(self) -> None:
        """Called between blocks of work. With more cached than the budget, the pool streams from disk."""
        if self._memory_bytes is not None:
            with self._lock:
                copies = list(self._copies.values())
            if sum(copy.size for copy in copies) > self._memory_bytes:
                for copy in copies:
                    copy.release_memory()

    def drop_outdated(self) -> None:
        """Forget the layers that have been deleted, or rewritten by an erasure."""
        with self._lock:
            held = {copy.layer.id for copy in self._copies.values()}
            keys = list(self._copies)
        if held:
            with self._db.read() as conn:
                live = layers.uids(conn, held)
            with self._lock:
                for key in (key for key in keys if key[0] not in live):
                    self._copies.pop(key, None)
                    drop_resident()

    def clear(self) -> None:
        with self._lock:
            self._copies.clear()

    def _evict(self, more: int = 0) -> None:
        with self._lock:
            while len(self._copies) > 1 and (
                len(self._copies) > _MOST_COPIES
                or sum(copy.size for copy in self._copies.values()) + more > self._max_bytes
            ):
                self._copies.popitem(last=False)
