"""The `similar` job: the unlabelled items nearest to some examples."""

from functools import partial

import numpy as np

from nextpick_engine.errors import SelectionError
from nextpick_engine.numerics.space import unit_length
from nextpick_server.work.job_kind import Outcome, Picked
from nextpick_server.work.rankings import SIMILAR, put_first
from nextpick_worker.data.run import Run
from nextpick_worker.data.sharded_embeddings import load_embeddings
from nextpick_worker.data.words import embed_texts
from nextpick_worker.jobs.mixing import reserved
from nextpick_worker.models.scores import nearest_direction


def run_similar(run: Run) -> Outcome:
    job, embeddings = run.job, load_embeddings(run, "short")
    inputs = SIMILAR.inputs_of(job)
    examples = np.array(inputs.examples, np.int64)
    if len(lacking := np.flatnonzero(~embeddings.has[examples])):
        raise SelectionError(f"Example {lacking[0] + 1} of `ids` has no embedding.")
    with run.monitor.phase("load"):
        free = run.reader.population & embeddings.has & ~run.reader.labels.mask() & ~reserved(run)
    free[examples] = free[run.reader.labels.retired] = False
    rows = np.flatnonzero(free)
    with run.monitor.phase("select"):
        space = embeddings.space(np.flatnonzero(embeddings.has))
        vectors = [embeddings.values[examples], *([embed_texts(run, inputs.texts)] if inputs.texts else [])]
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
