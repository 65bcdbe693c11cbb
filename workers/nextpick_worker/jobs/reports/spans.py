"""The report of a pool of spans, in span F1."""

import numpy as np

from nextpick.schemas.reports import ClassResult, CurvePoint, Estimate, Report, Stopping
from nextpick_worker.data import metadata
from nextpick_worker.data.run import Run
from nextpick_worker.jobs.heads.span_model import Counts, SpanExamples, estimate, load_span_examples
from nextpick_worker.jobs.mixing import reserved
from nextpick_worker.jobs.reports.assessment import check_holdout, holdout_warnings
from nextpick_worker.jobs.reports.intervals import allowing_for, proportion
from nextpick_worker.jobs.reports.stopping import used_up

_LADDER = [25 * 2**power for power in range(14)]
CURVE_POINTS = 5


def assess_spans(run: Run) -> Report:
    examples, size = load_span_examples(run), run.pool.row_count
    labels, conditions = examples.labels, run.pool.settings.model_dump()["filter"] or {}
    population = run.reader.present & metadata.passing(run.reader.columns(conditions), conditions, size)
    retired, labelled = np.isin(np.arange(size), labels.retired), labels.mask(size)
    tested = [row for row in examples.holdout if population[row]]
    holdout = check_holdout(
        run.pool.settings.seed, population, labelled, retired, reserved(run, labels), len(tested)
    )
    training = run.reader.in_order_of_labelling(np.array(examples.training, np.int64))[0].tolist()
    curve, counts = list[CurvePoint](), np.zeros((0, len(run.pool.classes), 3), np.int64)
    if tested and holdout.representative and examples.has_spans:
        for total in [*[n for n in _LADDER if n < len(training)][-CURVE_POINTS:], len(training)]:
            counts = examples.tally(examples.train(training[:total]), tested)
            if f1 := estimate(counts):
                lacking = (holdout.waiting + holdout.missed) / holdout.labelled
                curve.append(CurvePoint(labels=total, accuracy=allowing_for(f1, lacking)))
    warnings = holdout_warnings(holdout) + run.warnings
    if not run.pool.settings.holdout_in_effect and not tested:
        warnings.append("The pool's span F1 is measured only on a random holdout: set its holdout_share.")
    left = int((run.reader.present & ~retired & ~labelled).sum()) + len(run.reader.unfinished())
    classes = _by_class(examples, counts)
    return Report(
        metric="span_f1",
        labels=len(training),
        holdout=holdout,
        accuracy=curve[-1].accuracy if curve else None,
        cross_validated=None if curve else examples.cross_validated(),
        curve=curve,
        classes=classes,
        control=None,
        stopping=_stopping(curve, classes, left, int((population & retired & ~labelled).sum())),
        warnings=warnings,
    )


def _by_class(examples: SpanExamples, counts: Counts) -> list[ClassResult]:
    names = [span["label"] for row in examples.training for span in examples.labels.by_row[row]]
    classes = examples.texts.readings.run.pool.classes
    return [
        ClassResult(
            name=name,
            labels=names.count(name),
            holdout=labelled,
            recall=_share(right, labelled),
            precision=_share(right, found),
            confused_with=None,
        )
        for name, (right, found, labelled) in zip(classes, counts.sum(0).tolist(), strict=True)
    ]


def _share(right: int, total: int) -> Estimate | None:
    return proportion(np.arange(total) < right)


def _stopping(curve: list[CurvePoint], classes: list[ClassResult], left: int, retired: int) -> Stopping:
    """A holdout has too few spans to show that a curve has levelled off, so only an empty pool means stop."""
    advice, reason = "too_early", "The holdout shows no learning curve yet."
    if not left:
        advice, reason = used_up([one.name for one in classes if not one.labels], retired)
    elif len(curve) > 1:
        before, now = curve[max(-3, -len(curve))], curve[-1]
        advice, reason = (
            "continue",
            (
                f"Span F1 went from {before.accuracy.value:.1%} with {before.labels:,} labels to "
                f"{now.accuracy.value:.1%} with {now.labels:,}. For spans, when to stop is yours to judge."
            ),
        )
    return Stopping(advice=advice, reason=reason, stability=None, coverage=None, expected_gain=None)
