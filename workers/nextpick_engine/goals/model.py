"""The goal `model`: label until the stopping rule says stop."""

from dataclasses import dataclass, replace

from nextpick.schemas.goal_figures import ModelFigures, Verdict
from nextpick.schemas.goal_settings import ModelGoal
from nextpick.schemas.reports import METRIC_NAMES, StopCode, score_text
from nextpick_engine.evaluation import stopping
from nextpick_engine.evaluation.scoring import Evaluation, evaluate, needs_new_model
from nextpick_engine.evaluation.wording import counted
from nextpick_engine.goals.base import Decision, GoalInput


@dataclass(frozen=True)
class ModelState:
    """How things stood at the last look at the holdout."""

    target: float | None = None
    items: int = 0
    classes: int = 0
    labels: int = 0
    tested: int = 0
    ending: StopCode | None = None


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
    if is_look:
        found = replace(found, training=pool.training)
    advice = stopping.advise(found, goal.accuracy, ended)
    if advice.advice == "stop" and not is_look:
        advice = replace(advice, advice="too_early", code="small_holdout", reason="A further test is due.")
    state = replace(now, ending=advice.code if advice.advice == "stop" else None) if is_look else state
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
    measuring = _needs_holdout(goal, found)
    left = advice.outlook and stopping.labels_left(advice.outlook, goal.accuracy, now.tested)
    verdict = Verdict(
        phase="measuring" if measuring else "training",
        message=message,
        labels_left=left and min(left, pool.items_left),
        model=figures,
    )
    model = found.model if found.accuracy else None
    return Decision(verdict, state, measuring=measuring, model=model, evaluation=found)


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
