"""From a pool's embeddings and labels to its report."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch

from nextpick.schemas.reports import ClassResult, CurvePoint, Holdout, Report, Stopping, Topic
from nextpick_engine.models.head import MOST_LABELS, Classifier
from nextpick_engine.monitor import Monitor
from nextpick_engine.numerics.space import Space
from nextpick_engine.numerics.storage import array_reader
from nextpick_engine.pool import Floats, Rows
from nextpick_worker.data import sampling_groups
from nextpick_worker.data.sampling_groups import Mask
from nextpick_worker.jobs.reports import stopping
from nextpick_worker.jobs.reports.control import compare
from nextpick_worker.jobs.reports.intervals import Marks, allowing_for, proportion
from nextpick_worker.jobs.reports.saving import whole_run

SAMPLE = 2000
CURVE_POINTS = 14
FEWEST_CONTROL = 10
TOLERATED_GAP = 0.15
"""The share of a uniform sample that the holdout may lack before it no longer stands for the pool."""
_LADDER = [step * 10**power for power in range(3) for step in (10, 15, 20, 30, 50, 75)]
_LADDER += [10_000 * 2**power for power in range(12)]


@dataclass(frozen=True)
class Evidence:
    """Masks and `answers` have an entry for each row of `embeddings`."""

    embeddings: Floats
    classes: Sequence[str]
    answers: Rows
    """Indexes into `classes`, and -1 for no label."""
    training: Rows
    """The labelled rows outside the holdout, in the order in which they got their first labels."""
    given: int
    """How many of the first of those came with the pool and not from its queue."""
    population: Mask
    """What the report is about."""
    retired: Mask
    holdout: Mask
    """Drawn or reserved for it."""
    control: Mask
    """Drawn for it, labelled yet or not."""
    seed: int
    unfinished: int = 0
    """Items that await a further annotator's label."""
    out_of_reach: int = 0
    """Items outside the population that need a label."""
    other_work: str | None = None
    new_topics: Sequence[Topic] = ()


def assess(evidence: Evidence, monitor: Monitor, device: str = "cpu") -> Report:
    rng = np.random.default_rng(evidence.seed)
    training, total = evidence.training, len(evidence.training)
    tested = np.flatnonzero(evidence.holdout & evidence.population & (evidence.answers >= 0))
    holdout = check_holdout(
        evidence.seed,
        evidence.population,
        evidence.answers >= 0,
        evidence.retired,
        evidence.holdout,
        len(tested),
    )
    held = np.bincount(evidence.answers[tested], minlength=len(evidence.classes))
    if not holdout.representative:
        tested = tested[:0]
    truth = evidence.answers[tested]
    population = np.flatnonzero(evidence.population)
    sample = np.sort(rng.choice(population, min(SAMPLE, len(population)), replace=False))

    def predict(rows: Rows, *targets: Rows) -> list[Rows]:
        head = Classifier(
            evidence.embeddings,
            rows,
            evidence.answers[rows],
            len(evidence.classes),
            population=population if len(population) else None,
            device=device,
            monitor=monitor,
        )
        return [head.probabilities(some).argmax(axis=1) for some in targets]

    random = control_rows(evidence) if len(tested) else training[:0]
    counts = _counts(total, len(random)) if len(tested) else []
    guesses, latest = predict(training, tested, sample) if total else (tested[:0], sample[:0])
    marks = np.array([(guesses if n == total else predict(training[:n], tested)[0]) == truth for n in counts])
    control = saving = None
    if len(random):
        shared = [n for n in counts if evidence.given < n <= len(random)]
        its_marks = np.array([predict(random[:n], tested)[0] == truth for n in shared])
        control = compare(counts, marks, _curve(shared, its_marks), its_marks[-1], rng)
        available = int(evidence.population.sum()) + int((~evidence.population[training]).sum())
        saving = whole_run(control, total, evidence.given, holdout.labelled, available)

    stability = coverage = None
    if total > stopping.STEP and len(sample):
        stability = float((predict(training[: -stopping.STEP], sample)[0] == latest).mean())
    if total and len(sample):
        space = Space(array_reader(evidence.embeddings, torch.device(device)), sample, monitor)
        coverage = stopping.coverage(space, sample, rng.permutation(training)[:MOST_LABELS])
    classes = _by_class(evidence, held, truth, guesses)
    presumed = np.where(evidence.answers[sample] >= 0, evidence.answers[sample], latest) if total else latest
    signs = stopping.Signs(
        labels=total,
        class_count=len(classes),
        unlabelled=int((evidence.population & ~evidence.retired & (evidence.answers < 0)).sum()),
        unseen_classes=[entry.name for entry in classes if not entry.labels],
        stability=stability,
        coverage=coverage,
        gain=stopping.expected_gain(counts, marks, rng) if counts else None,
        holdout_lags=not holdout.representative and holdout.waiting >= holdout.missed,
        rare_classes=stopping.rare_classes(evidence.classes, presumed, evidence.answers[training]),
        unfinished=evidence.unfinished,
        out_of_reach=evidence.out_of_reach,
        retired=int((evidence.population & evidence.retired & (evidence.answers < 0)).sum()),
        other_work="An upload has brought a new topic: label some of its items."
        if evidence.new_topics
        else evidence.other_work,
    )
    advice, reason = stopping.advise(signs)
    curve = _curve(counts, marks)
    for point in curve:
        point.accuracy = allowing_for(point.accuracy, (holdout.waiting + holdout.missed) / holdout.labelled)
    return Report(
        labels=total,
        holdout=holdout,
        accuracy=curve[-1].accuracy if curve else None,
        curve=curve,
        classes=classes,
        control=control,
        saving=saving,
        new_topics=list(evidence.new_topics),
        stopping=Stopping(
            advice=advice,
            reason=reason,
            stability=stability,
            coverage=coverage,
            expected_gain=signs.gain and signs.gain.expected,
        ),
        warnings=holdout_warnings(holdout),
    )


def _counts(total: int, control: int) -> list[int]:
    """Round numbers, so that a point stays in its place from one report to the next."""
    return sorted({*[n for n in _LADDER if n < total][-CURVE_POINTS:], control, total} - {0})


def control_rows(evidence: Evidence) -> Rows:
    """Both curves start from the labels that came with the pool, which are not the strategy's doing."""
    given = evidence.training[: evidence.given]
    eligible = evidence.population & ~evidence.holdout & ~evidence.retired
    eligible[given] = False
    keys = sampling_groups.random_keys(evidence.seed, "control", len(eligible))
    drawn = sampling_groups.control_sample(keys, eligible, evidence.answers >= 0, evidence.control)
    return np.concatenate([given, drawn]) if len(drawn) >= FEWEST_CONTROL else given[:0]


def _curve(counts: Sequence[int], marks: Marks) -> list[CurvePoint]:
    return [CurvePoint(labels=n, accuracy=proportion(row)) for n, row in zip(counts, marks, strict=True)]


def _by_class(evidence: Evidence, held: Rows, truth: Rows, guesses: Rows) -> list[ClassResult]:
    size = len(evidence.classes)
    trained = np.bincount(evidence.answers[evidence.training], minlength=size)
    truth = truth[: len(guesses)]
    results = []
    for index, name in enumerate(evidence.classes):
        taken_for = guesses[truth == index]
        wrong = taken_for[taken_for != index]
        results.append(
            ClassResult(
                name=name,
                labels=trained[index],
                holdout=held[index],
                recall=proportion(taken_for == index),
                precision=proportion(truth[guesses == index] == index),
                confused_with=evidence.classes[int(np.bincount(wrong).argmax())] if len(wrong) else None,
            )
        )
    return results


def check_holdout(
    seed: int, population: Mask, labelled: Mask, retired: Mask, held: Mask, size: int
) -> Holdout:
    """Compares the holdout with the first `size` items in its line, which are a uniform sample."""
    keys = sampling_groups.random_keys(seed, "holdout", len(population))
    due = sampling_groups.draw_order(keys, population, size)
    labelled, retired = labelled[due], retired[due]
    waiting, missed = (~labelled & ~retired).sum(), np.where(labelled, ~held[due], retired).sum()
    return Holdout(
        labelled=size,
        waiting=waiting,
        missed=missed,
        representative=waiting + missed <= min(max(3, TOLERATED_GAP * size), size / 2),
    )


def holdout_warnings(holdout: Holdout) -> list[str]:
    if holdout.representative:
        return []
    lacks = f"of a uniform sample of {holdout.labelled:,}"
    if holdout.waiting >= holdout.missed:
        return [
            f"The holdout still waits for {holdout.waiting:,} items {lacks}, as after new items arrive. "
            "No accuracy is given until they are labelled."
        ]
    return [
        f"{holdout.missed:,} items {lacks} were labelled outside the holdout, or retired. The rest of the "
        "pool may be easier, so no accuracy is given. A holdout must be set before labelling starts."
    ]
