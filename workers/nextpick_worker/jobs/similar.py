"""The `similar` job: the unlabelled items nearest to some examples."""

from functools import partial

import numpy as np

from nextpick_engine.errors import SelectionError
from nextpick_engine.numerics.space import unit_length
from nextpick_server.work.job_kind import Outcome, Picked
from nextpick_server.work.rankings import SIMILAR, put_first
from nextpick_worker.data import metadata
from nextpick_worker.data.examples import load_examples
from nextpick_worker.data.run import Run
from nextpick_worker.data.words import embed_texts
from nextpick_worker.jobs.mixing import reserved
from nextpick_worker.models.scores import nearest_direction


def run_similar(run: Run) -> Outcome:
    job, pool = run.job, load_examples(run, "short")
    inputs = SIMILAR.inputs_of(job)
    examples = np.array(inputs.examples, np.int64)
    if len(lacking := np.flatnonzero(~pool.embedded[examples])):
        raise SelectionError(f"Example {lacking[0] + 1} of `ids` has no embedding.")
    conditions, size = run.pool.settings.model_dump()["filter"] or {}, run.pool.row_count
    free = run.reader.present & metadata.passing(run.reader.columns(conditions), conditions, size)
    free &= pool.embedded & ~pool.labels.mask(size) & ~reserved(run, pool.labels)
    free[examples] = free[pool.labels.retired] = False
    rows = np.flatnonzero(free)
    with run.monitor.phase("select"):
        space = pool.space(np.flatnonzero(pool.embedded))
        vectors = [pool.embeddings[examples], *([embed_texts(run, inputs.texts)] if inputs.texts else [])]
        directions = unit_length(space.place(np.concatenate(vectors)))
        cosines, nearest = space.map(partial(nearest_direction, directions), rows).cpu().numpy().T
    picks = [
        # By its place: the example's id would outlive its erasure here.
        Picked(int(rows[at]), float(cosines[at]), {"explanation": _explanation(int(nearest[at]) + 1)})
        for at in np.argsort(-cosines, kind="stable")[: job.batch_size]
    ]
    offer = partial(put_first, job=job, picks=picks)
    return Outcome(results=picks, commit=offer if job.params["offer"] else None)


def _explanation(example: int) -> dict[str, str | int]:
    return {"reason": f"Like example {example} of a search for similar items.", "example": example}
