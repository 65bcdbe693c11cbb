"""The goal `find`: offer the likeliest items of one class, until nearly all of them have been read."""

import math
from bisect import bisect_left
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from nextpick.schemas.goal_figures import FindFigures, Left, RecallPoint, Verdict
from nextpick.schemas.goal_settings import FindGoal
from nextpick_engine.evaluation import recall
from nextpick_engine.evaluation.sampling import draw_order
from nextpick_engine.evaluation.wording import counted, roughly
from nextpick_engine.goals import rejections
from nextpick_engine.goals.base import Decision, GoalInput, Offer, Search
from nextpick_engine.models.relevance import relevance
from nextpick_engine.pool import Mask, Rows

SAMPLE = "recall-sample"
BIAS_BEFORE_SAMPLING = 3.0
"""A sample checks the result, so the ranked reading before it may end on a bolder assumption."""
FOLLOW_UP = 20
"""After a hit the sample pauses for this many ranked items, since hits come in groups."""
HITS_TO_ESTIMATE, MISSES_TO_ESTIMATE = 3, 20
CURVE_POINTS = 200

Stop = Literal["heuristic", "guaranteed", "no_items"]


@dataclass(frozen=True)
class SampleStart:
    at: int
    """The clock of the labels."""
    rows: int
    allowed: int


@dataclass(frozen=True)
class FindState:
    sought: str | None = None
    classes: int = 0
    class_epoch: int = 0
    since: int = 0
    """The clock of the labels when this reading began."""
    rows: int = 0
    """Like `items`: the size of the pool that the reading covers."""
    items: int = 0
    sample: SampleStart | None = None


@dataclass(frozen=True)
class Progress:
    answered: Rows
    """In the order of their labels."""
    hits: Mask
    """Of `answered`."""
    reading: Mask
    """The hits among those answers that this search ranked. Only they say how the ranking is doing."""
    unread: Mask
    allowed: int
    """How many may be left at the target's recall."""


@dataclass(frozen=True)
class Sample:
    drawn: int
    most_left: int
    next_rows: Rows


def decide(goal: FindGoal, pool: GoalInput, state: FindState) -> Decision:
    search = pool.search(goal.class_)
    state = _continued(goal, pool, search, state)
    progress = _progress(goal, pool, search, state.since)
    rows = np.flatnonzero(progress.unread & ~pool.in_progress)
    queue = _most_relevant(goal, pool, search, progress, rows) if len(rows) else []
    # Items that came later are no part of the reading until the best of them have been read too.
    if not queue or queue[0].row < state.rows or not progress.unread[: state.rows].any():
        state = replace(state, rows=len(pool.answers), items=int(pool.population.sum()))
    whole = state.rows == len(pool.answers) and not pool.vectors_coming
    unread, sample = int(progress.unread.sum()), None
    can_stop = whole and progress.hits.any()
    most_left = recall.bound_by_ranking(progress.reading, unread)
    if goal.guaranteed and can_stop:
        few_left = recall.rules_out(progress.reading, unread, progress.allowed + 1, BIAS_BEFORE_SAMPLING)
        if state.sample is None and few_left:
            state = replace(state, sample=SampleStart(search.clock, state.rows, progress.allowed))
        if state.sample is not None:
            sample = _sample(goal, pool, search, state.sample)
            most_left = sample.most_left
            if not progress.hits[-FOLLOW_UP:].any():
                reason = "Drawn at random from the unread items, to bound how many are left."
                queue = [Offer(row, reason, SAMPLE) for row in sample.next_rows.tolist()]
    stop: Stop | None = None
    if can_stop and most_left <= progress.allowed and (sample or not goal.guaranteed):
        stop = "guaranteed" if sample else "heuristic"
    if not unread and pool.population.any():
        stop = "no_items"
    if stop:
        check = rejections.check(pool, search, pool.task.classes.index(goal.class_), progress.allowed)
        most_left += round(check.missed)
        if check.to_ask:
            figures = _figures(pool, progress, most_left, sample, None)
            message = f"{figures.found:,} found. Asking again about the likeliest of the rejected items."
            verdict = Verdict(phase="reviewing", message=message, labels_left=check.to_ask, find=figures)
            return Decision(verdict, state, check.queue)
        if unread and most_left > progress.allowed:
            stop = None
    figures = _figures(pool, progress, most_left, sample, stop)
    if stop and (begun := int((pool.wanted & pool.labelled).sum())):
        message = f"{figures.found:,} found. The goal waits for more labels on {counted(begun, 'item')}."
        figures.stopped_by = None
        verdict = Verdict(phase="waiting", message=message, labels_left=begun, find=figures)
        return Decision(verdict, state, [])
    verdict = Verdict(
        state="reached" if stop else "working",
        phase="done" if stop else "auditing" if sample else "searching",
        message=_message(goal, figures, has_ranking=queue is not None),
        labels_left=0 if stop else _labels_left(goal, progress, figures, sample),
        find=figures,
    )
    return Decision(verdict, state, [] if stop else queue)


def _continued(goal: FindGoal, pool: GoalInput, search: Search, state: FindState) -> FindState:
    """Another class, one merged into it, or a wider filter begins a new reading."""
    size, classes = len(pool.answers), len(pool.task.classes)
    names = search.renamed_since(state.class_epoch)
    same = goal.class_ in (state.sought, names.get(state.sought or ""))
    merged = classes < state.classes and goal.class_ in names.values()
    if not same or merged or pool.population[: state.rows].sum() > state.items:
        state = FindState(since=search.clock, rows=size, items=int(pool.population.sum()))
    sample = state.sample if state.sample and state.sample.rows == size else None
    return replace(state, sought=goal.class_, classes=classes, class_epoch=search.class_epoch, sample=sample)


def _progress(goal: FindGoal, pool: GoalInput, search: Search, since: int) -> Progress:
    answered = np.flatnonzero(pool.population & pool.labelled)
    answered = answered[np.argsort(search.labelled_at[answered], kind="stable")]
    hits = pool.answers[answered] == pool.task.classes.index(goal.class_)
    return Progress(
        answered,
        hits,
        hits[search.ranked[answered] & (search.labelled_at[answered] > since)],
        pool.wanted & ~pool.labelled,
        math.floor(hits.sum() * (1 - goal.recall) / goal.recall + 1e-9),
    )


def _most_relevant(
    goal: FindGoal, pool: GoalInput, search: Search, progress: Progress, rows: Rows
) -> list[Offer] | None:
    """None has the pool's strategy explore, for want of an example or of words."""
    # An example outside the pool's filter still shows what is sought.
    others = np.flatnonzero(~pool.population & pool.labelled)
    hits = np.append(pool.answers[others] == pool.task.classes.index(goal.class_), progress.hits)
    query = search.query() if search.described or not hits.any() else None
    scores = relevance(search.views, np.append(others, progress.answered), hits, query, rows)
    if scores is None:
        return None
    best = draw_order((-scores).astype(np.float64), np.ones(len(rows), bool), pool.batch_size)
    reason = f"Among the unread items most likely to be {goal.class_}."
    return [Offer(int(rows[at]), reason, score=float(scores[at])) for at in best]


def _sample(goal: FindGoal, pool: GoalInput, search: Search, begun: SampleStart) -> Sample:
    """A fixed random order of the items that were unread when it began. A skipped draw counts as missed."""
    answered = pool.labelled
    urn = pool.population & ~(answered & (search.labelled_at <= begun.at))
    keys = np.random.PCG64([pool.seed, begun.at, len(urn)]).random_raw(len(urn)) * 2.0**-64
    order = draw_order(keys, urn, len(urn))
    known = (answered | pool.skipped)[order]
    drawn = len(order) if known.all() else int(known.argmin())
    hits = pool.answers == pool.task.classes.index(goal.class_)
    seen = int((hits | ~answered)[order[:drawn]].sum())
    most = recall.bound_by_sample(drawn, seen, len(order), (1 + begun.allowed) / 3)
    most_left = min(max(0, most - int((hits & urn).sum())), int((urn & ~answered).sum()))
    return Sample(drawn, most_left, order[~known & ~pool.in_progress[order]][: pool.batch_size])


def _figures(
    pool: GoalInput, progress: Progress, most_left: int, sample: Sample | None, stop: Stop | None
) -> FindFigures:
    found, unread = int(progress.hits.sum()), int(progress.unread.sum())
    hits, left = int(progress.reading.sum()), None
    if stop == "no_items":
        left = Left(value=0, low=0, high=0)
    elif stop or (hits >= HITS_TO_ESTIMATE and len(progress.reading) - hits >= MISSES_TO_ESTIMATE):
        low, value = recall.estimate(progress.reading, unread) if hits else (0, 0)
        left = Left(value=min(value, most_left), low=min(low, most_left), high=most_left)
    places = np.flatnonzero(progress.hits)
    shown = np.unique(np.linspace(0, found - 1, min(found, CURVE_POINTS)).round().astype(int))
    curve = {0: 0} | {int(places[at]) + 1: int(at) + 1 for at in shown} | {len(progress.hits): found}
    return FindFigures(
        found=found,
        read=len(progress.hits),
        unread=unread,
        skipped=int((pool.skipped & pool.population & ~pool.labelled).sum()),
        left=left,
        recall_at_least=found / (found + left.high) if left and found else None,
        curve=[RecallPoint(read=read, found=count) for read, count in curve.items()],
        sampled=sample.drawn if sample else 0,
        stopped_by=stop,
    )


def _labels_left(
    goal: FindGoal, progress: Progress, figures: FindFigures, sample: Sample | None
) -> int | None:
    """If the estimate is right, and those that are left come soon."""
    if figures.left is None:
        return None
    coming, unread = (
        (0, figures.unread) if sample else (figures.left.value, figures.unread - figures.left.value)
    )
    allowed = math.floor((figures.found + coming) * (1 - goal.recall) / goal.recall + 1e-9)
    reading = np.append(progress.reading, np.ones(coming, bool))
    bias = BIAS_BEFORE_SAMPLING if goal.guaranteed else recall.BIAS

    def ends(misses: int) -> bool:
        longer = np.append(reading, np.zeros(misses, bool))
        return recall.rules_out(longer, unread - misses, allowed + 1, bias)

    more = 0 if sample else bisect_left(range(unread), True, key=ends)
    if goal.guaranteed:
        share = 1 - (recall.RISK / 2) ** (1 / (allowed + 1))
        more += round(share * (unread - more + figures.sampled)) - figures.sampled
    return max(1, min(figures.unread, roughly(max(0, coming + more))))


def _message(goal: FindGoal, figures: FindFigures, *, has_ranking: bool) -> str:
    found, left, target = f"{figures.found:,} found", figures.left, f"{100 * goal.recall:g}%"
    skipped = ""
    if figures.skipped and figures.stopped_by not in (None, "guaranteed"):
        skipped = f" That leaves out {counted(figures.skipped, 'skipped item')}."
    if figures.stopped_by == "no_items":
        return f"{found}, and every item has been read.{skipped}"
    if left is None:
        if figures.found:
            return f"{found} in {figures.read:,} read. It is too early to say how many are left."
        start = "" if has_ranking else " Label an example, or give the class a description."
        return f"None found in {figures.read:,} read.{start}"
    counts = f"{found}, about {roughly(left.value):,} left ({left.low:,} to {left.high:,})."
    if figures.stopped_by == "guaranteed":
        return (
            f"{counts} This is a guaranteed stop: a random sample of {figures.sampled:,} shows, with 95% "
            f"confidence, that at least {target} have been found."
        )
    if figures.stopped_by == "heuristic":
        return (
            f"{counts} This is a heuristic stop: finds have become so rare that at least {target} have very "
            f"likely been found. Only a guaranteed search gives a guarantee.{skipped}"
        )
    doing = "The random sample" if figures.sampled else "Reading"
    return f"{counts} {doing} goes on until it shows that {target} have been found."
