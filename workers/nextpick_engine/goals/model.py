"""The goal `model`: label until the stopping rule says stop."""

from dataclasses import dataclass, replace

import numpy as np

from nextpick.schemas.goal_figures import ModelFigures, Verdict
from nextpick.schemas.goal_settings import ModelGoal
from nextpick.schemas.reports import METRIC_NAMES, StopCode, score_text
from nextpick_engine.evaluation import stopping
from nextpick_engine.evaluation.people import as_source
from nextpick_engine.evaluation.scoring import Evaluation, evaluate, is_trickle, needs_new_model
from nextpick_engine.evaluation.wording import counted
from nextpick_engine.goals import second_opinions
from nextpick_engine.goals.base import Decision, GoalInput
from nextpick_engine.labels.assessment import assess
from nextpick_engine.pool import Rows

RECENT_BATCHES = 3


@dataclass(frozen=True)
class ModelState:
    """How things stood at the last look at the holdout."""

    target: float | None = None
    items: int = 0
    classes: int = 0
    labels: int = 0
    tested: int = 0
    ending: StopCode | None = None
    settling: bool = False
    """The ending waits for second opinions on the holdout."""


def decide(goal: ModelGoal, pool: GoalInput, state: ModelState) -> Decision:
    found, items = evaluate(pool), int((pool.population & pool.embedded).sum())
    now = ModelState(goal.accuracy, items, len(pool.task.classes), len(pool.training), len(found.sample.rows))
    same = (state.target, state.classes) == (now.target, now.classes) and now.items <= state.items
    ended = state.ending if same and now.labels >= 0.95 * state.labels else None
    # Every look is one more chance of a false stop, so most steps only bring the figures up to date.
    is_look = (
        not same
        or state.ending is not None
        or needs_new_model(pool)
        or pool.learned != state.labels
        or now.tested >= 2 * state.tested
    )
    if is_look and not (state.ending and is_trickle(pool)):
        found = replace(found, training=pool.training)
    advice = stopping.advise(found, goal.accuracy, ended)
    if is_look and not ended and advice.advice == "stop" and not advice.is_success:
        found, advice = _with_tuning(goal, pool, found, advice)
    if advice.advice == "stop" and not is_look:
        advice = replace(advice, advice="too_early", code="small_holdout", reason="A further test is due.")
    to_settle = _unsettled_holdout(pool, found)
    # Labels that come after the end do not call the annotators back.
    settling = advice.advice == "stop" and bool(len(to_settle)) and (ended is None or state.settling)
    if is_look:
        state = replace(now, ending=advice.code if advice.advice == "stop" else None, settling=settling)
    if settling:
        reason = f"The holdout needs a second opinion on {counted(len(to_settle), 'item')}."
        advice = replace(advice, advice="too_early", code="small_holdout", reason=reason)
    reason = "A second opinion keeps a slip in the holdout from counting against the model."
    free = to_settle[~pool.in_progress[to_settle]][: pool.batch_size]
    again = [second_opinions.ask(pool, row, reason, "holdout") for row in free.tolist()]
    figures = _figures(found, advice)
    message = f"{_summary(figures)} {advice.reason}".lstrip()
    if not items:
        message = "Waiting for the items' vectors. A model needs texts, images, features or embeddings."
        return Decision(Verdict(phase="waiting", message=message, model=figures), ModelState())
    if advice.advice == "stop":
        if unlearned := [repr(one.name) for one in found.classes if not one.labels]:
            message += f" It has had no label for {len(unlearned):,} of the classes, such as {unlearned[0]}."
        outcome = "reached" if advice.is_success else "stopped"
        verdict = Verdict(state=outcome, phase="done", message=message, labels_left=0, model=figures)
        model = found.model if pool.can_learn(found.training) else None
        return Decision(verdict, state, [], model=model, evaluation=found)
    if settling:
        verdict = Verdict(phase="measuring", message=message, labels_left=len(to_settle), model=figures)
        return Decision(verdict, state, again, model=found.model, evaluation=found)
    measuring = _needs_holdout(goal, found)
    left = advice.outlook and stopping.labels_left(advice.outlook, goal.accuracy, now.tested)
    verdict = Verdict(
        phase="measuring" if measuring else "training",
        message=message,
        labels_left=left and min(left, pool.items_left),
        model=figures,
    )
    model = found.model if found.accuracy else None
    decision = Decision(
        verdict, state, measuring=measuring, model=model, evaluation=found, second_opinions=again
    )
    return _with_suspect_labels(decision, pool, found) if model and pool.task.has_votes else decision


def _with_tuning(
    goal: ModelGoal, pool: GoalInput, found: Evaluation, advice: stopping.Advice
) -> tuple[Evaluation, stopping.Advice]:
    """The last thing to try before giving up on the target."""
    if not (goal.accuracy and found.accuracy) or (tuned := pool.tune(found.model)) is found.model:
        return found, advice
    found = replace(found, stored=tuned)
    in_sight = found.accuracy is not None and found.accuracy.value > goal.accuracy
    return found, stopping.advise(found, goal.accuracy, None if in_sight else advice.code)


def _with_suspect_labels(decision: Decision, pool: GoalInput, found: Evaluation) -> Decision:
    """Adds second opinions on the new training labels that are more likely wrong than right."""
    model, again = found.model, list(decision.second_opinions)
    learner = as_source(pool, model, found.training, pool.labelled)
    assessment = assess(pool.votes, [learner], pool.task.answer_count)
    # Changing an early label would have every point of the learning curve trained again.
    recent = pool.training[-RECENT_BATCHES * pool.batch_size :]
    suspect = (
        (assessment.error_probabilities(pool.answers) > 0.5)
        & second_opinions.unsettled(pool)
        & ~pool.in_progress
    )
    again += second_opinions.ask_anyone(pool, recent[suspect[recent]][: pool.batch_size // 2])
    is_whole = model.out_of_fold() is not None
    return replace(decision, second_opinions=again, assessment=assessment if is_whole else None)


def _unsettled_holdout(pool: GoalInput, found: Evaluation) -> Rows:
    rows = found.sample.rows
    if found.predicted is None or not pool.task.has_votes:
        return rows[:0]
    guessed = np.zeros(len(pool.answers), bool)
    guessed[rows] = pool.task.is_correct(found.predicted, found.truth)
    return rows[second_opinions.unsettled(pool, guessed)[rows]]


def _needs_holdout(goal: ModelGoal, found: Evaluation) -> bool:
    """Whether the holdout is behind an upload, or too small to show an accuracy that seems to be there."""
    sample, accuracy = found.sample, found.accuracy
    above = accuracy is not None and goal.accuracy is not None and accuracy.value > goal.accuracy
    behind = sample.waiting > 0 and sample.unseen > stopping.MOST_UNSEEN and accuracy is not None
    return sample.can_grow and (behind or (above and not found.missed_classes))


def _figures(found: Evaluation, advice: stopping.Advice) -> ModelFigures:
    return ModelFigures(
        metric=found.pool.task.metric,
        training_labels=len(found.training),
        holdout_labels=len(found.sample.rows),
        accuracy=found.accuracy,
        baseline=found.baseline,
        weakest_classes=found.weakest_classes,
        curve=found.curve(),
        expected_gain=advice.outlook and advice.outlook.gain,
        code=advice.code,
        stopped_by=advice.code if advice.advice == "stop" else None,
    )


def _summary(figures: ModelFigures) -> str:
    if (found := figures.accuracy) is None:
        return ""
    value, low, high = (score_text(figures.metric, one) for one in (found.value, found.low, found.high))
    return (
        f"The model has learned from {counted(figures.training_labels, 'label')}. Its "
        f"{METRIC_NAMES[figures.metric]} is {value} ({low} to {high}) "
        f"on a holdout of {figures.holdout_labels:,}."
    )
