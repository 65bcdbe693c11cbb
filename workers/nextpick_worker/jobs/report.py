"""The `report` job."""

import numpy as np

from nextpick.schemas.reports import Report, Topic, TopicExample
from nextpick_engine.pool import Rows
from nextpick_server.work import views
from nextpick_server.work.job_kind import Outcome
from nextpick_worker.data import goal_state
from nextpick_worker.data.examples import Examples, load_examples
from nextpick_worker.data.run import Run
from nextpick_worker.data.sampling_groups import Mask
from nextpick_worker.jobs.maps.job import TEXT_LENGTH
from nextpick_worker.jobs.mixing import reserved
from nextpick_worker.jobs.reports import new_topics
from nextpick_worker.jobs.reports.assessment import Evidence, assess
from nextpick_worker.jobs.reports.sources import assess_sources
from nextpick_worker.jobs.reports.spans import assess_spans


def run_report(run: Run) -> Outcome:
    report = assess_spans(run) if run.pool.task.label == "spans" else _assess_classes(run)
    outcome = views.outcome(run.job, report.model_dump())
    outcome.diagnostics["remaining"] = run.pool.remaining
    return outcome


def _assess_classes(run: Run) -> Report:
    examples, size = load_examples(run), run.pool.row_count
    with run.monitor.phase("load"):
        training, picked = run.reader.in_order_of_labelling(examples.training)
        population, retired = examples.within_filter(), np.isin(np.arange(size), examples.labels.retired)
        due = run.reader.present & ~retired & (examples.answers < 0)
        evidence = Evidence(
            embeddings=examples.embeddings,
            classes=run.pool.classes,
            answers=examples.answers,
            training=training,
            given=int(np.append(picked, True).argmax()),
            population=population,
            retired=retired,
            holdout=reserved(run, examples.labels),
            control=examples.labels.mask(size, "control"),
            seed=run.pool.settings.seed,
            unfinished=int(run.reader.present[run.reader.unfinished()].sum()),
            out_of_reach=int((due & ~population).sum()),
            other_work="The pool's goal is not reached yet." if goal_state.is_open(run) else None,
            new_topics=_new_topics(examples, population),
        )
    with run.monitor.phase("train"):
        report = assess(evidence, run.monitor, run.device)
    if not run.pool.settings.holdout_in_effect and not report.holdout.labelled:
        report.warnings.append("Accuracy is measured only on a random holdout: set the pool's holdout_share.")
    report.sources = assess_sources(run.reader.suggestions(), examples.answers, evidence.holdout)
    return report


def _new_topics(examples: Examples, population: Mask) -> list[Topic]:
    reader, rng = examples.run.reader, np.random.default_rng(examples.run.pool.settings.seed)
    rows = np.flatnonzero(population)
    known = np.flatnonzero(examples.embedded & (population | (examples.answers >= 0)))
    found = []
    for start, end in new_topics.latest_uploads(reader.arrivals(), len(population)):
        new, old = rows[(start <= rows) & (rows < end)], known[known < start]
        if len(old):
            found += new_topics.find(examples.space(old), new, old, examples.answers, rng)
    return [_described(examples.run, group) for group in found[: new_topics.MOST_TOPICS]]


def _described(run: Run, group: Rows) -> Topic:
    shown = group[: new_topics.EXAMPLES].tolist()
    ids, data = run.reader.ids(shown), run.reader.data(shown)
    texts = {row: text[:TEXT_LENGTH] for row in data if isinstance(text := data[row].get("text"), str)}
    examples = [TopicExample(id=ids[row], text=texts.get(row)) for row in shown if row in ids]
    return Topic(items=len(group), examples=examples)
