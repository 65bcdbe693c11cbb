"""A pool's report: its evaluation, the comparison with random labels, and the advice."""

from dataclasses import replace

import numpy as np

from nextpick.schemas.reports import Control, Holdout, Report, Saving, Stopping
from nextpick_engine.evaluation import sampling
from nextpick_engine.evaluation.control import compare
from nextpick_engine.evaluation.holdout import MOST_GAPS
from nextpick_engine.evaluation.pool_state import PoolState
from nextpick_engine.evaluation.saving import whole_run
from nextpick_engine.evaluation.scoring import Evaluation
from nextpick_engine.evaluation.stopping import Advice
from nextpick_engine.evaluation.wording import counted
from nextpick_engine.numerics.distances import k_nearest_squared, nearest_squared
from nextpick_engine.numerics.space import Space
from nextpick_engine.pool import Mask, Rows
from nextpick_engine.tasks.base import Answers

FEWEST_CONTROL = 10
NEIGHBOURHOOD = 0.02


def report(found: Evaluation, advice: Advice, control: Mask, given: int) -> Report:
    """`control` is drawn for it. The first `given` training labels came with the pool, not from its queue."""
    pool, sample = found.pool, found.sample
    held = int((pool.held_out & pool.labelled & pool.population).sum())
    is_whole = not len(sample.rows) or sample.unseen <= MOST_GAPS
    against_random, saving, further = _against_random(found, control, given, held)
    warnings = []
    if not is_whole:
        warnings.append(
            f"The holdout has no sample yet of {sample.unseen:.0%} of the pool, as after new items arrive. "
            "The interval allows for those items being all right or all wrong."
        )
    return Report(
        metric=pool.task.metric,
        labels=len(found.training if found.accuracy else pool.training),
        holdout=Holdout(
            labelled=len(sample.rows) or held,
            waiting=sample.waiting,
            missed=sample.missed,
            representative=is_whole,
        ),
        accuracy=found.accuracy,
        baseline=found.baseline,
        weakest_classes=found.weakest_classes,
        curve=found.curve(further | found.curve_predictions),
        classes=found.classes,
        control=against_random,
        saving=saving,
        stopping=Stopping(
            advice=advice.advice,
            code=advice.code,
            reason=advice.reason,
            stability=_stability(found),
            coverage=None,
            expected_gain=advice.outlook and advice.outlook.gain,
        ),
        warnings=warnings,
    )


def unless_work_is_due(advice: Advice, found: Evaluation, out_of_reach: int, other: str | None) -> Advice:
    """A stop is about the model. `out_of_reach` counts the items that need a label and are not offered."""
    pool = found.pool
    if advice.advice != "stop" and (pool.wanted & pool.embedded & ~pool.labelled).any():
        return advice
    unlearned = [one.name for one in found.classes if not one.labels]
    if begun := int((pool.wanted & pool.labelled).sum()):
        other = f"A further annotator's label is still due on {counted(begun, 'item')}."
    elif advice.code == "no_items" and out_of_reach:
        other = (
            f"The queue has run out, but the pool has {counted(out_of_reach, 'item')} left outside its "
            "filter or without an embedding."
        )
    elif advice.code == "no_items" and unlearned:
        other = (
            f"The pool is used up, and the class {unlearned[0]!r} has no label to learn from. "
            "Upload items of it, or remove the class."
        )
    if other and (begun or advice.advice == "stop"):
        return replace(advice, advice="continue", code="work_due", reason=other)
    skipped = int((pool.population & pool.skipped).sum()) if advice.code == "no_items" else 0
    note = f" That leaves out {counted(skipped, 'skipped item')}." if skipped else ""
    return replace(advice, reason=advice.reason + note)


def without_model(pool: PoolState) -> Advice:
    """The advice for a pool that has no vectors."""
    if not pool.wanted.any():
        return Advice("stop", "no_items", "No item is left to label.")
    return Advice(
        "too_early", "no_model", "The pool has no embeddings, so the service trains no model for it."
    )


def _stability(found: Evaluation) -> float | None:
    last = list(found.curve_predictions.values())[-2:]
    if len(last) < 2 or found.pool.task.metric == "r_squared":
        return None
    return float(np.average(found.pool.task.is_correct(*last), weights=found.sample.weights))


def control_rows(found: Evaluation, control: Mask, given: int) -> Rows:
    """Both curves start from the labels that came with the pool, which are not the strategy's doing."""
    pool, size = found.pool, len(control)
    eligible = pool.population & pool.embedded & ~pool.skipped & ~found.sample.line
    eligible &= pool.copies == np.arange(size)
    start = found.training[:given]
    eligible[start] = False
    learned = np.isin(np.arange(size), found.training)
    drawn = sampling.control_sample(
        sampling.random_keys(pool.seed, "control", size), eligible, learned, control
    )
    return np.append(start[~found.sample.line[start]], drawn) if len(drawn) >= FEWEST_CONTROL else drawn[:0]


def _against_random(
    found: Evaluation, control: Mask, given: int, held: int
) -> tuple[Control | None, Saving | None, dict[int, Answers]]:
    """Also the point that the main curve needs at the control's size."""
    pool = found.pool
    if found.accuracy is None or not len(random := control_rows(found, control, given)):
        return None, None, {}
    given = int((~found.sample.line[found.training[:given]]).sum())
    further = {len(random): found.predictions_from(found.outside_line[: len(random)])}
    ours = dict(sorted((further | found.curve_predictions).items()))
    theirs = {n: found.predictions_from(random[:n]) for n in ours if given < n <= len(random)}
    correct = np.array([pool.task.is_correct(some, found.truth) for some in ours.values()])
    compared = compare(
        list(ours),
        correct,
        found.curve(theirs),
        pool.task.is_correct(theirs[len(random)], found.truth),
        found.sample.weights,
        np.random.default_rng(pool.seed),
    )
    available = int(pool.population.sum()) + int((~pool.population[found.training]).sum())
    return compared, whole_run(compared, len(found.training), given, held, available), further


def coverage(space: Space, sample: Rows, labelled: Rows) -> float:
    """The share of a sample of the pool that has a label among the nearest `NEIGHBOURHOOD` of the pool."""
    points = space.take(sample)
    # Each point is its own nearest neighbour.
    neighbours = 1 + max(5, round(NEIGHBOURHOOD * len(sample)))
    radius = k_nearest_squared(points, points, neighbours, space.monitor)[:, -1]
    # The slack is for duplicates, whose distances are rounding errors.
    return float(
        (nearest_squared(points, space.take(labelled), space.monitor) <= radius + 1e-5).float().mean()
    )
