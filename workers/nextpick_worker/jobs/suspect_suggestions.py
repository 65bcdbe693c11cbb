"""Finds the suggestions that are likely to be wrong, so that people see those first."""

import numpy as np
import torch

from nextpick_engine.numerics.space import Space
from nextpick_engine.numerics.storage import array_reader
from nextpick_engine.pool import Floats, Pool, Rows
from nextpick_server.work.job_kind import Picked
from nextpick_worker.data.labels import Suggested
from nextpick_worker.data.run import Run

NEIGHBOURS = 10
LABEL_VOTES = 3
"""A label counts as so many suggestions."""
MOST_JUDGED, MOST_VOTERS = 5_000, 10_000
_CONSTRAINTS = ("min_distance", "balance_by", "budget")


def suspects_first(run: Run, pool: Pool, picks: list[Picked]) -> list[Picked]:
    """Gives up to half of `auto`'s places to them. A job with constraints is left as it is."""
    job, count = run.job, (len(picks) + 1) // 2
    if job.strategy != "auto" or any(job.params.get(name) for name in _CONSTRAINTS):
        return picks
    suggested = run.reader.suggestions()
    suggested = suggested[np.isin(suggested.rows, np.concatenate([pool.candidates, pool.pending]))]
    if not len(suggested):
        return picks
    with run.monitor.phase("select"):
        suspects = _suspects(run, pool, suggested)
    first = {row: _picked(row, score) for row, score in list(suspects.items())[:count]}
    own = {pick.row: pick for pick in picks}
    for row in first.keys() & own.keys():
        first[row].details.update(own[row].details | first[row].details)
    return [*first.values(), *(pick for pick in picks if pick.row not in first)][: len(picks)]


def _suspects(run: Run, pool: Pool, suggested: Suggested) -> dict[int, float]:
    """The candidates whose suggestion has less than even support from its source or from its neighbours.

    The most suspect come first, by the score 1 - confidence * support.
    """
    rng = np.random.default_rng(run.job.seed)
    shuffled = suggested[rng.permutation(len(suggested))]
    judged = shuffled[np.isin(shuffled.rows, pool.candidates)]
    judged = judged[np.argsort(~(judged.confidences < 0.5), kind="stable")[:MOST_JUDGED]]
    confidence, support = np.nan_to_num(judged.confidences, nan=1), np.ones(len(judged), np.float32)
    if pool.label_kind == "class" and pool.embeddings is not None and pool.labels is not None and len(judged):
        labelled = rng.permutation(len(pool.labelled))[: MOST_VOTERS // 2]
        others = shuffled[np.arange(min(len(shuffled), MOST_VOTERS - len(labelled)))]
        voters = np.concatenate([pool.labelled[labelled], others.rows])
        answers = np.concatenate([pool.labels[labelled], others.labels])
        votes = np.repeat(np.array([LABEL_VOTES, 1], np.float32), [len(labelled), len(others)])
        space = Space(array_reader(pool.embeddings, torch.device(run.device)), np.unique(voters), run.monitor)
        support = _support(space, judged, voters, answers, votes)
    scores, found = 1 - confidence * support, dict[int, float]()
    for at in np.argsort(-scores, kind="stable"):
        if min(confidence[at], support[at]) < 0.5:
            found.setdefault(int(judged.rows[at]), float(scores[at]))
    return found


def _support(space: Space, judged: Suggested, voters: Rows, answers: Rows, votes: Floats) -> Floats:
    """Of the nearest voters, the suggested class's votes over those plus its strongest rival's.

    A suggestion is its own nearest voter, and the item's other sources are the next.
    """
    nearest = space.nearest_by_cosine(judged.rows, voters, NEIGHBOURS + 1)
    classes, weights = answers[nearest], votes[nearest]
    tally = ((classes[:, :, None] == classes[:, None, :]) * weights[:, None, :]).sum(2)
    agrees = classes == judged.labels[:, None]
    own, rival = (tally * agrees).max(1), (tally * ~agrees).max(1)
    return np.asarray(own / (own + rival))


def _picked(row: int, score: float) -> Picked:
    reason = "Its suggestion is in doubt: the source is unsure, or similar items have another class."
    return Picked(row, score, {"explanation": {"reason": reason, "doubt": round(score, 4)}})
