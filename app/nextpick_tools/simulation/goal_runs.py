"""A goal's runs on a data set, and how each ended when held against all the labels."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from pydantic import TypeAdapter, ValidationError

from nextpick.schemas.goal_figures import Verdict
from nextpick.schemas.goal_settings import FindGoal, FinishGoal, Goal, GoalKind, ModelGoal
from nextpick_engine.models.relevance import Query, query_text
from nextpick_server.work.pool_checks import check_goal
from nextpick_tools.simulation.dataset import Dataset
from nextpick_tools.simulation.distortions import noisy_labels
from nextpick_tools.simulation.errors import SimulationError
from nextpick_tools.simulation.files import embedded
from nextpick_tools.simulation.goals import PoolModel, SimulatedPool
from nextpick_tools.simulation.learner import flat
from nextpick_tools.simulation.rounds import Plan
from nextpick_tools.simulation.strategy_specs import StrategySpec
from nextpick_tools.simulation.team import Annotator


@dataclass(frozen=True)
class Ending:
    seed: int
    items: int
    labels: int
    """The answers that people gave, second opinions included."""
    measure: str
    value: float
    """The true figure, which the service cannot know."""
    verdict: dict[str, Any]


def parse_goal(setting: Mapping[str, Any]) -> GoalKind:
    try:
        return TypeAdapter[GoalKind](Goal).validate_python(setting)
    except ValidationError as error:
        first = error.errors()[0]
        raise SimulationError(f"{'.'.join(map(str, ('goal', *first['loc'][1:])))}: {first['msg']}.") from None


def run_goal(
    dataset: Dataset,
    goal: GoalKind,
    plan: Plan,
    spec: StrategySpec,
    seed: int,
    on_step: Callable[[int, Verdict], None],
    annotators: Sequence[Annotator] = (Annotator(),),
) -> Ending:
    check_goal(goal, "classification", dataset.classes, open_classes=False)
    inputs, labels = dataset.inputs, dataset.labels
    if dataset.split and not isinstance(goal, ModelGoal):
        inputs = np.concatenate([inputs, dataset.test_inputs])
        labels = np.concatenate([labels, dataset.test_labels])
    rng = np.random.default_rng(seed)
    rows = plan.draw_pool(labels, rng)
    truth = noisy_labels(labels[rows], len(dataset.classes), plan.label_noise, rng)
    pool = SimulatedPool(
        goal,
        flat(inputs[rows]),
        truth,
        dataset.classes,
        min(plan.batch_size, goal.most_unlearned or plan.batch_size),
        seed,
        spec.strategy,
        spec.params,
        texts=dataset.texts and [dataset.texts[row] for row in rows],
        query=_query(dataset, goal),
        annotators=annotators,
        order=list(range(min(plan.initial, len(rows)))),
    )
    verdict = pool.run(lambda now: on_step(pool.answer_count, now))
    return Ending(seed, len(rows), pool.answer_count, *_true_figure(pool, dataset), verdict.model_dump())


def _query(dataset: Dataset, goal: GoalKind) -> Query | None:
    if not isinstance(goal, FindGoal) or dataset.embedder is None:
        return None
    text = query_text(goal.class_, {})
    return (
        Query(text, embedded([(goal.class_, text)], dataset.embedder, lambda *_: None)[0]) if text else None
    )


def _true_figure(pool: SimulatedPool, dataset: Dataset) -> tuple[str, float]:
    if isinstance(pool.goal, FinishGoal):
        return "true error", pool.wrong_labels / len(pool.truth)
    if isinstance(pool.goal, FindGoal):
        sought = dataset.classes.index(pool.goal.class_)
        return "true recall", float((pool.team.labels == sought)[pool.truth == sought].mean())
    assert isinstance(pool.model, PoolModel)
    guesses = pool.model.trained.predict(flat(dataset.test_inputs)).argmax(axis=1)
    return "test accuracy", float((guesses == dataset.test_labels).mean())
