"""Gathers a pool's random samples and its sources of answers, for the report."""

import numpy as np

from nextpick_engine.evaluation import random_samples, sampling
from nextpick_engine.evaluation.sources import Source, Survey
from nextpick_engine.pool import Floats, Rows
from nextpick_engine.tasks.base import Answers, Mask
from nextpick_worker.data import goal_state
from nextpick_worker.jobs.goals import stored_audit
from nextpick_worker.jobs.learning.session import Session

PROBABILITIES = "probabilities"
"""The name of the caller's probabilities as a source."""
FOLDS = 3


def load(session: Session) -> Survey:
    run, pool = session.run, session.pool
    samples = random_samples.from_queue(pool, session.labels.mask(len(pool.answers), "control"))
    if audit := stored_audit.load(run.pool, session.task, goal_state.read(run)):
        samples.append(random_samples.from_audit(pool, audit.test, audit.rows))
    sources = (
        _suggestions(session) + _probabilities(session) if run.pool.task.label in ("class", "classes") else []
    )
    has_draws = any((sample.drawn & sample.is_random).any() for sample in samples)
    return Survey(pool, samples, sources, _out_of_fold(session) if has_draws else None)


def _source(
    session: Session,
    name: str,
    rows: Rows,
    answers: Answers,
    confidences: Floats,
    may_know: Mask | None = None,
) -> Source:
    size = len(session.pool.answers)
    asked, by_row, sure = np.zeros(size, bool), session.task.unanswered(size), np.zeros(size, np.float32)
    asked[rows], by_row[rows], sure[rows] = True, answers, np.nan_to_num(confidences, nan=1)
    return Source(name, asked, by_row, sure, np.zeros(size, bool) if may_know is None else may_know)


def _suggestions(session: Session) -> list[Source]:
    suggested, errors, sources = session.suggested, session.run.reader.source_errors(), []
    for name in sorted({*suggested.sources, *errors}):
        own = suggested[suggested.sources == name]
        answers = own.labels if own.labels.ndim == 1 else session.task.decide(own.labels * np.float32(1))[0]
        sources.append(_source(session, name, own.rows, answers, own.confidences))
        sources[-1].asked[errors.get(name, [])] = True
    return sources


def _probabilities(session: Session) -> list[Source]:
    """The caller's model may have learned any label that the pool had when they came, but the holdout's."""
    run, pool, copy = session.run, session.pool, session.run.reader.copy_of("probabilities")
    if copy is None or copy.layer.meta.get("blank") or copy.layer.meta["class_epoch"] != run.pool.class_epoch:
        return []
    size, classes = len(pool.answers), copy.layer.meta.get("classes", run.pool.classes)
    if not len(rows := np.flatnonzero(copy.has(size) & run.reader.present)):
        return []
    outputs = np.zeros((len(rows), len(run.pool.classes)), np.float32)
    outputs[:, [session.task.index[name] for name in classes]] = copy.dense(size)[rows]
    answers, chances = session.task.decide(outputs)
    labelled, may_know = np.flatnonzero(pool.labelled), np.zeros(size, bool)
    then = run.reader.labelled_count_at(int(copy.versions[rows].max()))
    may_know[labelled[np.argsort(session.labelled_at[labelled], kind="stable")[:then]]] = True
    sure = (1 - chances).astype(np.float32)
    return [_source(session, PROBABILITIES, rows, answers, sure, may_know & ~pool.held_out)]


def _out_of_fold(session: Session) -> Source | None:
    """Each item's class by a head that has not seen its label. The stored model knows the training items."""
    pool, examples = session.pool, session.examples
    if examples is None or session.run.pool.task.label != "class" or not pool.can_learn(pool.training):
        return None
    folds = (FOLDS * sampling.random_keys(pool.seed, "head", len(pool.copies))).astype(np.int64)[pool.copies]
    rows = np.flatnonzero(pool.population & pool.embedded)
    top = np.zeros((len(rows), 2), np.float32)
    for fold in np.unique(folds[rows]):
        if len(others := pool.training[folds[pool.training] != fold]):
            top[folds[rows] == fold] = examples.head(others).likeliest(rows[folds[rows] == fold])
    return _source(session, "model", rows, top[:, 0].astype(np.int64), top[:, 1])
