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
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from nextpick_engine.monitor import Monitor
from nextpick_engine.numerics.storage import drop_resident
from nextpick_engine.pool import Floats, Ragged
from nextpick_server.core.db import Database
from nextpick_server.store import layers
from nextpick_server.store.layers import RAGGED, Chunk, Layer

log = logging.getLogger(__name__)

_MOST_LAYERS = 128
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

    def has(self, row_count: int) -> NDArray[np.bool_]:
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


class Cache:
    def __init__(self, db: Database, folder: Path, max_bytes: int, memory_bytes: int | None) -> None:
        self._db, self._folder, self._max_bytes, self._memory_bytes = db, folder, max_bytes, memory_bytes
        self._copies: OrderedDict[str, LayerCopy] = OrderedDict()
        self._lock = threading.Lock()
        self.chunks_fetched = 0

    def get(self, layer: Layer, version: int, row_count: int, monitor: Monitor) -> LayerCopy:
        """The layer as it was at `version`."""
        while True:
            try:
                return self._follow(layer, version, row_count, monitor)
            except OSError as error:
                if not is_disk_full(error) or not self._evict_one(layer):
                    raise

    def _evict_one(self, keep: Layer) -> bool:
        with self._lock:
            oldest = next((uid for uid in self._copies if uid != keep.uid), None)
            return oldest is not None and self._copies.pop(oldest) is not None

    def _follow(self, layer: Layer, version: int, row_count: int, monitor: Monitor) -> LayerCopy:
        with self._lock:
            copy = self._copies.pop(layer.uid, None)
        if copy is not None and not copy.is_intact(monitor):
            log.warning("A cached copy was damaged, and is fetched again.")
            copy = None
        if copy is None or copy.last_chunk[0] > version or copy.is_bloated():
            copy = LayerCopy(layer, self._folder)
        with self._lock:
            self._copies[layer.uid] = copy
        copy.make_room(row_count)
        self._evict()
        with self._db.read() as conn:
            stored = [(since, chunk_id) for chunk_id, since in layers.log(conn, layer, version)]
        missing = [entry for entry in stored if entry > copy.last_chunk]
        for done, (since, chunk_id) in enumerate(missing):
            monitor.tick(done / len(missing))
            with self._db.read() as conn:
                chunk = layers.read(conn, layer, chunk_id)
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
            uids = list(self._copies)
        if held:
            with self._db.read() as conn:
                live = layers.uids(conn, held)
            with self._lock:
                for uid in set(uids) - live:
                    self._copies.pop(uid, None)
                    drop_resident()

    def clear(self) -> None:
        with self._lock:
            self._copies.clear()

    def _evict(self) -> None:
        with self._lock:
            while len(self._copies) > 1 and (
                len(self._copies) > _MOST_LAYERS
                or sum(copy.size for copy in self._copies.values()) > self._max_bytes
            ):
                self._copies.popitem(last=False)
