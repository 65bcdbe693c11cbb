"""The `part` job: its parent's function, on the rows of some shards."""

import io
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from nextpick_engine.monitor import Cancelled
from nextpick_engine.numerics.storage import Pass, array_reader, run_pass
from nextpick_engine.pool import Rows
from nextpick_server.store import artifacts
from nextpick_server.work.job_kind import Outcome
from nextpick_server.work.parts import PASS
from nextpick_worker.data import remote_calls
from nextpick_worker.data.run import Run
from nextpick_worker.data.sharded_embeddings import unpack_rows


def run_part(run: Run) -> Outcome:
    inputs, file = PASS.inputs_of(run.job), io.BytesIO()
    arrays = run.cache.work_of(inputs.round, partial(_read_work, run))
    work: Pass = remote_calls.rebuild(arrays, run.device, run.monitor)
    with torch.no_grad():
        pieces = [_of_shard(run, work, chunk_ids, unpack_rows(rows)) for chunk_ids, rows in inputs.shards]
    np.save(file, torch.cat(pieces).cpu().numpy())
    return Outcome(commit=lambda conn, _: artifacts.put(conn, run.job, file.getvalue()))


def _read_work(run: Run) -> dict[str, Any]:
    assert run.job.parent is not None
    if (content := run.reader.query(artifacts.find, run.job.parent)) is None:
        raise Cancelled
    return remote_calls.unpack(content)


def _of_shard(run: Run, work: Pass, chunk_ids: list[int], rows: Rows) -> Tensor:
    layer = run.reader.layers["embedding"]
    with run.monitor.phase("load"):
        if run.cache.has_whole(layer):
            values, places = run.reader.copy_of("embedding").dense(run.pool.row_count), rows
        else:
            shard = run.cache.shard(layer, chunk_ids, run.monitor)
            values, places = shard.dense(len(shard.rows)), shard.places(rows)
    read = array_reader(values, torch.device(run.device))
    return run_pass(read, work, places, run.monitor)
