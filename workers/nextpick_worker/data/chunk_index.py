"""Where each row of a dense layer lies in the database, and how its chunks group into shards."""

import math

import numpy as np

from nextpick_engine.pool import Floats, Mask, Rows
from nextpick_server.core.db import Database
from nextpick_server.store import layers
from nextpick_server.store.layers import Layer

_SHARDS = 32
_LARGEST_SHARD = 2**26
_RUNS_AT_ONCE = 4096


class ChunkIndex:
    def __init__(self, db: Database, layer: Layer, version: int, row_count: int) -> None:
        self._db, self._layer, self._version, self._row_count = db, layer, version, row_count
        self._read()

    def _read(self) -> None:
        with self._db.read() as conn:
            found = layers.rows_by_chunk(conn, self._layer, self._version)[::-1]
        self._ids = np.array([chunk_id for chunk_id, _ in found], np.int64)
        self._sizes = np.array([len(rows) for _, rows in found], np.int64)
        self._chunk, self._place = np.full((2, self._row_count), -1, np.int32)
        for number, (_, rows) in enumerate(found):
            # Embedding that is under way may have reached rows that are newer than the job.
            known = np.flatnonzero(rows < self._row_count)
            self._chunk[rows[known]], self._place[rows[known]] = number, known

    @property
    def has(self) -> Mask:
        return self._chunk >= 0

    def shards(self, rows: Rows, cache_bytes: int) -> list[tuple[int, list[int], Rows]]:
        """For each shard with some of the rows: its number, its chunks and those rows' positions.

        A shard's size is a power of two, so that a growing pool keeps its shards, and workers their copies.
        """
        sizes = self._sizes * self._layer.entry_bytes
        wanted = min(int(sizes.sum()) // _SHARDS, _LARGEST_SHARD, cache_bytes // 4)
        of_chunk = (np.cumsum(sizes) - sizes) // 2 ** int(math.log2(max(wanted, 1)))
        of_chunk = np.unique(of_chunk, return_inverse=True)[1]
        of_row = of_chunk[self._chunk[rows]]
        order = np.argsort(of_row, kind="stable")
        numbers, starts = np.unique(of_row[order], return_index=True)
        return [
            (number, self._ids[of_chunk == number].tolist(), positions)
            for number, positions in zip(numbers.tolist(), np.split(order, starts[1:]), strict=True)
        ]

    def fetch(self, rows: Rows) -> Floats:
        """Just those rows' entries, which must be distinct. Zeros where there is none."""
        entries = np.zeros((len(rows), *self._layer.shape), np.float32)
        while not self._fetch_into(entries, rows):
            # Housekeeping has taken overridden entries out of a chunk.
            self._read()
        return entries

    def _fetch_into(self, entries: Floats, rows: Rows) -> bool:
        order = np.lexsort((self._place[rows], self._chunk[rows]))
        order = order[self._chunk[rows[order]] >= 0]
        chunk, place = self._chunk[rows[order]], self._place[rows[order]]
        starts = np.flatnonzero((np.diff(chunk, prepend=-1) != 0) | (np.diff(place, prepend=-1) != 1))
        lengths = np.diff(starts, append=len(order))
        runs = np.stack([self._ids[chunk[starts]], self._sizes[chunk[starts]], place[starts], lengths], 1)
        for first in range(0, len(runs), _RUNS_AT_ONCE):
            with self._db.read() as conn:
                found = layers.read_runs(conn, self._layer, runs[first : first + _RUNS_AT_ONCE])
            if found is None:
                return False
            entries[order[starts[first] : starts[first] + len(found)]] = found
        return True
