"""The labelling loop: pick, reveal the labels, retrain, test."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from nextpick_engine.errors import SelectionError
from nextpick_engine.pool import Pool, Rows
from nextpick_engine.select import select
from nextpick_tools.simulation.dataset import Dataset
from nextpick_tools.simulation.distortions import Imbalance, imbalanced_rows, noisy_labels
from nextpick_tools.simulation.errors import SimulationError
from nextpick_tools.simulation.learner import Classifier, Learner, View, flat
from nextpick_tools.simulation.strategy_specs import StrategySpec

OnStep = Callable[[str, int, int], None]


@dataclass(frozen=True)
class Plan:
    batch_size: int
    rounds: int
    initial: int = 0
    """Items labelled at random before the first round."""
    pool_size: int | None = None
    """Each seed draws at most this many items, after the imbalance."""
    imbalance: Imbalance = "none"
    imbalance_ratio: float = 0.1
    label_noise: float = 0.0

    def __post_init__(self) -> None:
        if not 0 < self.imbalance_ratio <= 1:
            raise SimulationError(
                f"The imbalance ratio must be above 0 and at most 1, not {self.imbalance_ratio}."
            )
        if not 0 <= self.label_noise < 1:
            raise SimulationError(f"The label noise must be at least 0 and below 1, not {self.label_noise}.")

    def draw_pool(self, labels: Rows, rng: np.random.Generator) -> Rows:
        """Its rows are shuffled, or a file sorted by class would decide every tie."""
        kept = imbalanced_rows(labels, self.imbalance, self.imbalance_ratio, rng)
        return rng.permutation(kept)[: self.pool_size]


@dataclass(frozen=True)
class Step:
    """One batch, and the model trained once its labels are in."""

    labels: int
    """All labels so far."""
    accuracy: float
    """Per cent of the test set."""
    rows: list[int]
    """The batch, as rows of the data set's pool."""
    histogram: list[int]
    """The batch's true classes."""
    select_seconds: float | None = None
    """None for the initial batch, which no strategy picks."""
    select_cpu_seconds: float | None = None
    warnings: list[str] = field(default_factory=list)


class Trial:
    """What all strategies share under one seed, so that their results can be compared in pairs.

    That is the pool, its wrong labels, the initial batch, the first model, and each round's training seed.
    """

    def __init__(self, dataset: Dataset, learner: Learner, plan: Plan, seed: int) -> None:
        self.dataset, self.learner, self.plan = dataset, learner, plan
        self.class_count = len(dataset.classes)
        rng = np.random.default_rng(seed)
        self.rows = plan.draw_pool(dataset.labels, rng)
        needed = plan.initial + plan.rounds * plan.batch_size
        if needed > len(self.rows):
            raise SimulationError(
                f"{plan.initial} initial labels and {plan.rounds} rounds of {plan.batch_size} need {needed} "
                f"items, but the pool has {len(self.rows)}."
            )
        self.inputs, self.truth = dataset.inputs[self.rows], dataset.labels[self.rows]
        self.answers = noisy_labels(self.truth, self.class_count, plan.label_noise, rng)
        self.initial = np.sort(rng.choice(len(self.rows), plan.initial, replace=False))
        self._seed = int(rng.integers(2**30))

    def run(self, strategy: str, params: Mapping[str, Any] | None = None) -> Iterator[Step]:
        """Yield the initial batch, if the plan has one, and then each round."""
        labelled = self.initial
        view, first_step = self._start
        if first_step:
            yield first_step
        for number in range(1, self.plan.rounds + 1):
            pool = self._pool(view, labelled)
            wall, cpu = time.perf_counter(), time.process_time()
            ranking = select(pool, strategy, self.plan.batch_size, params=params, seed=self._seed + number)
            wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
            batch = np.array([pick.row for pick in ranking.picks], np.int64)
            if len(batch) != self.plan.batch_size:
                raise SimulationError(
                    f"{strategy} picked {len(batch)} of {self.plan.batch_size} items in round {number}, "
                    f"so its curve cannot be compared. {' '.join(ranking.warnings)}".strip()
                )
            labelled = np.union1d(labelled, batch)
            model = self._fit(labelled, number)
            yield self._step(
                model, labelled, batch, select_seconds=wall, select_cpu_seconds=cpu, warnings=ranking.warnings
            )
            if number < self.plan.rounds:
                view = model.view(self.inputs)

    @property
    def first_view(self) -> View:
        """What every strategy sees in the first round: the raw inputs, if there are no labels yet."""
        return self._start[0]

    @cached_property
    def _start(self) -> tuple[View, Step | None]:
        if not len(self.initial):
            return View(flat(self.inputs)), None
        model = self._fit(self.initial, 0)
        return model.view(self.inputs), self._step(model, self.initial, self.initial)

    def _fit(self, labelled: Rows, number: int) -> Classifier:
        inputs, answers = self.inputs[labelled], self.answers[labelled]
        return self.learner.fit(inputs, answers, self.class_count, self._seed + number)

    def _pool(self, view: View, labelled: Rows) -> Pool:
        return Pool(
            candidates=np.setdiff1d(np.arange(len(self.rows)), labelled, assume_unique=True),
            labelled=labelled,
            labels=self.answers[labelled],
            class_count=self.class_count,
            embeddings=view.embeddings,
            probabilities=view.probabilities,
        )

    def _step(self, model: Classifier, labelled: Rows, batch: Rows, **selection: Any) -> Step:
        right = model.classify(self.dataset.test_inputs) == self.dataset.test_labels
        histogram = np.bincount(self.truth[batch], minlength=self.class_count)
        return Step(
            len(labelled),
            100 * float(right.mean()),
            self.rows[batch].tolist(),
            histogram.tolist(),
            **selection,
        )


def compare(
    dataset: Dataset,
    learner: Learner,
    plan: Plan,
    specs: Sequence[StrategySpec],
    seeds: range,
    on_step: OnStep,
) -> dict[str, list[list[Step]]]:
    """Each strategy's steps, by seed."""
    results: dict[str, list[list[Step]]] = {spec.name: [] for spec in specs}
    done, total = 0, len(seeds) * len(specs) * (plan.rounds + bool(plan.initial))
    for seed in seeds:
        trial = Trial(dataset, learner, plan, seed)
        for spec in specs:
            results[spec.name].append(steps := list[Step]())
            try:
                for step in trial.run(spec.strategy, spec.params):
                    steps.append(step)
                    on_step(f"Seed {seed}, {spec.name}", done := done + 1, total)
            except SelectionError as error:
                raise SimulationError(f"{spec.name}: {error}") from error
    return results
