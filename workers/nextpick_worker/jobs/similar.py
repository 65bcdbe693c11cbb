"""The `similar` job: the unlabelled items nearest to some examples."""

import numpy as np
import torch
from sqlalchemy import Connection
from torch import Tensor

from nextpick_engine.errors import SelectionError
from nextpick_engine.numerics.space import unit_length
from nextpick_server.store import ranking
from nextpick_server.store.pools import PoolRecord
from nextpick_server.work.lifecycle import Outcome, Picked, as_offers
from nextpick_worker.data.examples import load_examples
from nextpick_worker.data.run import Run
from nextpick_worker.jobs.mixing import reserved


def run_similar(run: Run) -> Outcome:
    job, pool = run.job, load_examples(run)
    examples = np.array(job.inputs["examples"])
    if len(lacking := np.flatnonzero(~pool.embedded[examples])):
        raise SelectionError(f"Example {lacking[0] + 1} of `ids` has no embedding.")
    free = pool.within_filter() & ~pool.labels.mask(run.pool.row_count) & ~reserved(run, pool.labels)
    free[examples] = free[pool.labels.retired] = False
    rows = np.flatnonzero(free)
    with run.monitor.phase("select"):
        space = pool.space(np.flatnonzero(pool.embedded))
        directions = unit_length(space.take(examples))

        def nearest_example(points: Tensor) -> Tensor:
            cosine, index = (unit_length(points) @ directions.T).max(1)
            return torch.stack([cosine.clamp_(-1, 1), index.float()], 1)

        cosines, nearest = space.map(nearest_example, rows).cpu().numpy().T
    picks = [
        # By its place: the example's id would outlive its erasure here.
        Picked(int(rows[at]), float(cosines[at]), {"explanation": _explanation(int(nearest[at]) + 1)})
        for at in np.argsort(-cosines, kind="stable")[: job.batch_size]
    ]

    def offer(conn: Connection, record: PoolRecord) -> None:
        ranking.put_first(conn, record, as_offers(record, job, picks), job.label_version)

    return Outcome(results=picks, commit=offer if job.params["offer"] else None)


def _explanation(example: int) -> dict[str, str | int]:
    return {"reason": f"Like example {example} of a search for similar items.", "example": example}
