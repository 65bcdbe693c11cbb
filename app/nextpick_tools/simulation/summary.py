"""Means over seeds, with their intervals, and the labels saved against random."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import stats

from nextpick_tools.simulation.rounds import Step

BASELINE = "random"
Runs = Sequence[Sequence[Step]]
"""One strategy's steps, by seed. Strategies that are compared share their seeds."""


@dataclass(frozen=True)
class Estimate:
    mean: float
    margin: float | None
    """Half the width of the 95% Student's t interval; None with one seed."""

    def __format__(self, spec: str) -> str:
        if self.margin is None:
            return f"{self.mean:{spec}}"
        return f"{self.mean:{spec}} ± {self.margin:{spec.lstrip('+')}}"


@dataclass(frozen=True)
class Summary:
    labels: list[int]
    accuracy: list[Estimate]
    """For each of `labels`."""
    mean_accuracy: Estimate
    """Over the rounds that the strategy picked."""
    gain: Estimate
    """`mean_accuracy` less random's, paired by seed."""
    labels_to_match: float | None
    """Labels at which the mean curve first reaches random's last accuracy; None if it never does."""
    saving: float | None
    """Random's own `labels_to_match` over this one."""
    select_seconds: Estimate
    """For one round, like the two below."""
    select_cpu_seconds: Estimate
    batch_entropy: Estimate
    warnings: list[str]
    """Other than those of a round with no labels yet, where every strategy lacks a model."""


def estimate(values: ArrayLike) -> Estimate:
    """From one value for each seed."""
    sample = np.asarray(values, float)
    if len(sample) < 2:
        return Estimate(float(sample.mean()), None)
    return Estimate(float(sample.mean()), float(stats.t.ppf(0.975, len(sample) - 1) * stats.sem(sample)))


def class_entropy(step: Step) -> float:
    """The entropy of the batch's true classes, in nats: 0 for one class, log C for an even spread."""
    return float(stats.entropy(step.histogram))


def picked(runs: Runs) -> Runs:
    """Without the initial batch, which is the same for every strategy."""
    return [[step for step in run if step.select_seconds is not None] for run in runs]


def column(runs: Runs, name: str) -> NDArray[np.float64]:
    """A field of Step, as (seeds, steps)."""
    return np.array([[getattr(step, name) for step in run] for run in runs], float)


def entropies(runs: Runs) -> NDArray[np.float64]:
    return np.array([[class_entropy(step) for step in run] for run in runs])


def paired_gain(runs: Runs, baseline: Runs) -> Estimate:
    return estimate((column(picked(runs), "accuracy") - column(picked(baseline), "accuracy")).mean(axis=1))


def labels_to_reach(labels: Sequence[int], curve: NDArray[np.float64], target: float) -> float | None:
    """Where the curve first reaches the target, interpolated between rounds."""
    reached = np.flatnonzero(curve >= target)
    if not len(reached):
        return None
    after = int(reached[0])
    if after == 0:
        return float(labels[0])
    return float(np.interp(target, curve[after - 1 : after + 1], labels[after - 1 : after + 1]))


def summarise(results: Mapping[str, Runs]) -> dict[str, Summary]:
    """`results` must include the baseline."""
    return {name: _summary(runs, results[BASELINE]) for name, runs in results.items()}


def _summary(runs: Runs, baseline: Runs) -> Summary:
    labels = [step.labels for step in runs[0]]
    accuracy, rounds = column(runs, "accuracy"), picked(runs)
    random_curve = column(baseline, "accuracy").mean(axis=0)
    needed = labels_to_reach(labels, accuracy.mean(axis=0), random_curve[-1])
    random_needed = labels_to_reach(labels, random_curve, random_curve[-1])
    informed = [step for run in runs for step in run if step.labels > len(step.rows)]
    return Summary(
        labels=labels,
        accuracy=[estimate(values) for values in accuracy.T],
        mean_accuracy=estimate(column(rounds, "accuracy").mean(axis=1)),
        gain=paired_gain(runs, baseline),
        labels_to_match=needed,
        saving=random_needed / needed if needed and random_needed else None,
        select_seconds=estimate(column(rounds, "select_seconds").mean(axis=1)),
        select_cpu_seconds=estimate(column(rounds, "select_cpu_seconds").mean(axis=1)),
        batch_entropy=estimate(entropies(rounds).mean(axis=1)),
        warnings=list(dict.fromkeys(text for step in informed for text in step.warnings)),
    )
