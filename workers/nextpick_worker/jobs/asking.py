"""The `ask` job: the items to ask a source of suggestions about next, with examples for their prompts."""

import numpy as np

from nextpick_engine.evaluation import sampling
from nextpick_engine.evaluation.copies import with_copies
from nextpick_engine.numerics.space import subsample
from nextpick_engine.pool import Mask, Pool, Rows
from nextpick_engine.select import select
from nextpick_server.work.job_kind import Outcome, Picked
from nextpick_server.work.rankings import ASK
from nextpick_worker.data.run import Run
from nextpick_worker.jobs.learning.session import Session

EXAMPLES = 10
MOST_COMPARED = 20_000
"""Labelled items among which the nearest are sought."""


def run_asking(run: Run) -> Outcome:
    job, source, session = run.job, ASK.inputs_of(run.job).source, Session(run, "short")
    pool, size = session.pool, run.pool.row_count
    answered = np.zeros(size, bool)
    answered[session.suggested.rows[session.suggested.sources == source]] = True
    answered[run.reader.source_errors().get(source, [])] = True
    sampled = with_copies(pool.held_out | run.reader.drawn_at_random(), pool.copies)
    # A labelled item is worth a call only where its label measures the source.
    unanswered = pool.population & ~answered & (~pool.labelled | sampled)
    rng = np.random.default_rng(job.seed)
    picks = _teaching_most(session, source, unanswered, answered) if job.strategy == "auto" else {}
    for row in rng.permutation(np.flatnonzero(unanswered))[: job.batch_size].tolist():
        if len(picks) != job.batch_size:
            picks.setdefault(row, Picked(row, 0, {"explanation": {"reason": "Drawn at random."}}))
    with run.monitor.phase("select"):
        shown = np.flatnonzero(pool.labelled & pool.population & ~sampled)
        nearest = _examples(session, np.array(list(picks), np.int64), shown, rng)
    for row, pick in picks.items():
        pick.details["examples"] = (run.pool.first_key + nearest[row]).tolist()
    counts = {"answered": int(answered.sum()), "unanswered": int(unanswered.sum())}
    return Outcome(results=list(picks.values()), diagnostics=counts)


def _teaching_most(session: Session, source: str, unanswered: Mask, answered: Mask) -> dict[int, Picked]:
    """What `auto` would give to people, if the source's answers so far were their labels."""
    run, state = session.run, session.pool
    usable = state.embedded & ~state.held_out
    usable &= sampling.outside_holdout(state.seed, state.holdout_share, state.copies)
    candidates = np.flatnonzero(unanswered & usable & ~state.labelled)
    if session.embeddings is None or not len(candidates):
        return {}
    own = session.suggested[session.suggested.sources == source]
    own = own[(usable & ~state.labelled)[own.rows]]
    rows = np.concatenate([state.training, own.rows])
    parts = [state.task.targets(state.answers[state.training]), own.labels]
    order = np.argsort(rows)
    pool = Pool(
        candidates,
        labelled=rows[order],
        labels=np.concatenate([part for part in parts if len(part)])[order] if len(rows) else None,
        # Items like those that it failed on would probably fail too.
        pending=np.setdiff1d(np.flatnonzero(answered & usable), rows),
        task=state.task.name,
        class_count=len(state.task.classes),
        embeddings=session.embeddings.values,
    )
    ranking = select(
        pool, "auto", state.batch_size, seed=run.job.seed, device=run.device, monitor=run.monitor
    )
    return {
        pick.row: Picked(pick.row, pick.score, {"explanation": pick.explanation}) for pick in ranking.picks
    }


def _examples(session: Session, rows: Rows, labelled: Rows, rng: np.random.Generator) -> dict[int, Rows]:
    """The nearest first, and one copy of each. An item without a vector gets some at random."""
    state = session.pool
    labelled = labelled[np.unique(state.copies[labelled], return_index=True)[1]]
    found = dict.fromkeys(rows.tolist(), rng.permutation(labelled)[:EXAMPLES])
    rows, labelled = rows[state.embedded[rows]], subsample(labelled[state.embedded[labelled]], MOST_COMPARED)
    if session.embeddings is None or not (len(rows) and len(labelled)):
        return found
    space = session.embeddings.space(np.flatnonzero(state.embedded))
    nearest = labelled[space.nearest_by_cosine(rows, labelled, EXAMPLES)]
    return found | dict(zip(rows.tolist(), nearest, strict=True))
