"""A pool's embeddings for a job that does not load them: passes go out as parts, and few rows are fetched."""

import base64
import io
import time
import uuid
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal, cast

import numpy as np
import torch
from torch import Tensor

from nextpick_engine.errors import SelectionError
from nextpick_engine.monitor import Cancelled
from nextpick_engine.numerics.space import Space
from nextpick_engine.numerics.storage import Pass, ShardedArray, array_reader
from nextpick_engine.pool import Floats, Mask, Rows
from nextpick_server.store import artifacts
from nextpick_server.store.layers import Layer
from nextpick_server.store.workers import is_gpu
from nextpick_server.work import fairness, lifecycle, parts
from nextpick_server.work.job_kind import Part
from nextpick_server.work.parts import PASS, PassInputs
from nextpick_worker.data import remote_calls
from nextpick_worker.data.chunk_index import ChunkIndex
from nextpick_worker.data.run import Run

Passes = Literal["none", "short", "long"]
"""The passes of a job that can be split. A long one takes many times longer than reading its rows."""

_Shard = tuple[list[int], Rows]
"""Its chunks, and the positions of its rows in a pass."""

LONG_PASSES_SOONER = 32
FEWEST_ROWS, ALWAYS_ROWS = 4096, 32_768
"""A pass is split from a sixteenth of the pool, within these bounds. Fewer rows are quicker fetched."""
_LONG_PART_BYTES, _SHORT_PART_BYTES = 2**26, 2**30
"""Of the rows of one part. Either takes some seconds, which another pool's job may have to wait."""
_LARGEST_WORK = 2**28
_KEPT_BYTES = 2**27
_POLL_SECONDS = 0.03


@dataclass(frozen=True)
class Embeddings:
    run: Run
    values: Floats
    """Perhaps a stand-in, which can be indexed by rows."""
    has: Mask
    key: str | None
    """Changes whenever the values do."""

    def space(self, rows: Rows) -> Space:
        return Space(array_reader(self.values, torch.device(self.run.device)), rows, self.run.monitor)


def load_embeddings(run: Run, passes: Passes = "none") -> Embeddings:
    if (layer := run.reader.layers.get("embedding")) is None:
        raise SelectionError("The pool has no embeddings.")
    size = run.pool.row_count
    with run.monitor.phase("load"):
        if not _fits(run, layer) or _is_worth_splitting(run, layer, passes):
            sharded = ShardedEmbeddings(run, layer)
            return Embeddings(run, cast(Floats, sharded), sharded.index.has, None)
        copy = run.reader.copy_of("embedding")
    return Embeddings(run, copy.dense(size), copy.has(size), f"{layer.uid}:{size}:{copy.last_chunk}")


def _fits(run: Run, layer: Layer) -> bool:
    return run.pool.row_count * layer.entry_bytes <= run.settings.worker_cache_bytes


def _is_worth_splitting(run: Run, layer: Layer, passes: Passes) -> bool:
    if passes == "none" or (passes == "short" and run.cache.has_whole(layer)):
        return False
    least = run.settings.split_bytes // (LONG_PASSES_SOONER if passes == "long" else 1)
    return run.pool.row_count * layer.entry_bytes >= least and len(run.peers) > 1


class ShardedEmbeddings(ShardedArray):
    ndim, dtype = 2, np.dtype(np.float32)

    def __init__(self, run: Run, layer: Layer) -> None:
        self._run, self._layer, size = run, layer, run.pool.row_count
        self.shape, self.nbytes = (size, *layer.shape), size * layer.entry_bytes
        self.index = ChunkIndex(run.db, layer, run.pool.version, size)
        self._whole = np.asarray(self) if run.cache.has_whole(layer) else None
        room = min(_KEPT_BYTES, (run.settings.worker_memory_bytes or self.nbytes) // 4) // layer.entry_bytes
        self._kept, self._slots = np.empty((room, *layer.shape), np.float32), np.full(size, -1, np.int32)
        self._used = self._fetched = 0

    def __len__(self) -> int:
        return self.shape[0]

    def __array__(self, *_: Any, **__: Any) -> Floats:
        return self._run.reader.copy_of("embedding").dense(len(self))

    def __getitem__(self, rows: Any) -> Floats:
        if not isinstance(rows, np.ndarray) or rows.dtype.kind != "i":
            rows = np.arange(len(self))[rows]
        if (
            self._whole is None
            and self._fetched > max(len(self) // 2, ALWAYS_ROWS)
            and _fits(self._run, self._layer)
        ):
            # A pass that cannot be split is reading everything, which is quicker from a copy.
            self._whole = np.asarray(self)
        if self._whole is not None:
            return cast(Floats, self._whole[rows])
        found = np.empty((*np.shape(rows), *self.shape[1:]), np.float32)
        is_kept = self._slots[rows] >= 0
        found[is_kept] = self._kept[self._slots[rows[is_kept]]]
        if not is_kept.all():
            new, places = np.unique(rows[~is_kept], return_inverse=True)
            entries = self.index.fetch(new)
            found[~is_kept] = entries[places]
            self._keep(new, entries)
        return found

    def _keep(self, rows: Rows, entries: Floats) -> None:
        start, end = self._used, min(self._used + len(rows), len(self._kept))
        self._kept[start:end] = entries[: end - start]
        self._slots[rows[: end - start]] = np.arange(start, end)
        self._used, self._fetched = end, self._fetched + len(rows)

    def run(self, work: Pass, rows: Rows) -> Tensor | None:
        few = len(rows) < min(max(len(self) // 16, FEWEST_ROWS), ALWAYS_ROWS)
        if few or (self._whole is not None and not work.long):
            return None
        try:
            content = remote_calls.pack(work)
        except remote_calls.NotSendable:
            return None
        if len(content) > _LARGEST_WORK:
            return None
        shares = self._share_out(rows, long=work.long)
        if not lifecycle.scatter(self._run.db, self._run.job, content, [part for part, _ in shares]):
            raise Cancelled
        return self._join([positions for _, positions in shares], progress=work.long)

    def _share_out(self, rows: Rows, *, long: bool) -> list[tuple[Part, Rows]]:
        """A shard always goes to the same worker, which so holds only its share of the pool."""
        run, name = self._run, uuid.uuid4().hex
        away = run.reader.query(fairness.tied_up) - {run.worker}
        most = _LONG_PART_BYTES if long else _SHORT_PART_BYTES
        by_worker = defaultdict[str | None, list[_Shard]](list)
        for number, chunk_ids, positions in self.index.shards(rows, run.settings.worker_cache_bytes):
            worker = run.peers[number % len(run.peers)]
            ascending = positions[np.argsort(rows[positions], kind="stable")]
            by_worker[None if worker in away else worker].append((chunk_ids, ascending))
        shares = []
        for owner, shards in by_worker.items():
            for some in _in_parts(shards, most // self._layer.entry_bytes, taper=long):
                inputs = PassInputs(name, [(chunk_ids, _pack(rows[at])) for chunk_ids, at in some])
                part = Part(PASS.name, inputs, worker=owner, is_heavy=is_gpu(run.device))
                shares.append((part, np.concatenate([at for _, at in some])))
        return shares

    def _join(self, positions: list[Rows], *, progress: bool) -> Tensor:
        run = self._run
        while True:
            with run.db.read() as conn:
                found = parts.of_pass(conn, run.job.seq)
                done = sum(part.state == "succeeded" for part in found)
                if done == len(positions):
                    pieces = [np.load(io.BytesIO(artifacts.read(conn, part.seq))) for part in found]
                    break
            if len(found) != len(positions):
                raise Cancelled
            run.monitor.tick(done / len(positions) if progress else None)
            if not run.run_own_part():
                time.sleep(_POLL_SECONDS)
        # They could be those of a later attempt.
        if not lifecycle.clear_pass(run.db, run.job):
            raise Cancelled
        joined = np.empty((sum(map(len, pieces)), *pieces[0].shape[1:]), pieces[0].dtype)
        taken = Counter[str]()
        for part, at, piece in zip(found, positions, pieces, strict=True):
            joined[at] = piece
            taken[part.worker] += len(at)
        run.passes.append(dict(taken))
        return torch.from_numpy(joined)


def _in_parts(shards: list[_Shard], most_rows: int, *, taper: bool) -> Iterator[list[_Shard]]:
    """With `taper` each takes a third of what is left: few parts, and small last ones to even out the end."""
    while shards:
        ends = np.cumsum([len(positions) for _, positions in shards])
        room = min(most_rows, ends[-1] // 3) if taper else most_rows
        count = max(1, int(np.searchsorted(ends, room, "right")))
        yield shards[:count]
        shards = shards[count:]


def _pack(rows: Rows) -> str:
    return base64.b64encode(zlib.compress(np.diff(rows, prepend=0).astype("<i4").tobytes(), 1)).decode()


def unpack_rows(text: str) -> Rows:
    return np.frombuffer(zlib.decompress(base64.b64decode(text)), "<i4").cumsum(dtype=np.int64)
