"""Gathers a pool's random samples and its sources of answers, for the report."""

from contextlib import suppress

import numpy as np

from nextpick_engine.evaluation import random_samples
from nextpick_engine.evaluation.scoring import Evaluation
from nextpick_engine.evaluation.sources import Source, Survey
from nextpick_engine.pool import Floats, Rows
from nextpick_engine.tasks.base import Answers, Mask
from nextpick_server.store import models
from nextpick_worker.data import goal_state
from nextpick_worker.jobs.goals import stored_audit
from nextpick_worker.jobs.learning.base import Fitted
from nextpick_worker.jobs.learning.session import Session

PROBABILITIES = "probabilities"
"""The name of the caller's probabilities as a source."""


def load(session: Session, found: Evaluation) -> Survey:
    run, pool = session.run, session.pool
    samples = random_samples.from_queue(pool, session.labels.mask(len(pool.answers), "control"))
    if audit := stored_audit.load(run.pool, session.task, goal_state.read(run)):
        samples.append(random_samples.from_audit(pool, audit.test, audit.rows))
    if run.pool.task.label not in ("class", "classes"):
        return Survey(pool, samples, [])
    model = None
    if any((sample.drawn & sample.is_random).any() for sample in samples):
        with suppress(models.Removed):
            model = _model(session, found)
    return Survey(pool, samples, _suggestions(session) + _probabilities(session), model)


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


def _model(session: Session, found: Evaluation) -> Source | None:
    """The report's model, or else the newest stored one. What it has learned it answers out of fold."""
    pool, versions, task = session.pool, session.versions, session.task
    if found.accuracy is None and versions.newest is None:
        return None
    model = found.model if found.accuracy or versions.newest is None else versions.open(versions.newest)
    assert isinstance(model, Fitted)
    stored = next((one for one in versions.usable if one.version == model.version), None)
    # A tuned model would have to embed the whole pool.
    if (stored and stored.tuned) or not len(rows := np.flatnonzero(pool.population & pool.embedded)):
        return None
    labels = versions.labels_of(stored) if stored else versions.labels(model.rows)
    guesses = labels.out_of_fold
    if folds := model.out_of_fold():
        guesses = dict(zip(folds[0].tolist(), task.decide(folds[1])[0].tolist(), strict=True))
    by_item = {int(pool.copies[row]): answer for row, answer in guesses.items()}
    answers, guessed = task.predict(model, rows)[0], np.isin(pool.copies, list(by_item))
    answers[guessed[rows]] = [by_item[item] for item in pool.copies[rows[guessed[rows]]].tolist()]
    learned = np.isin(pool.copies, pool.copies[labels.rows]) & ~guessed
    return _source(session, "model", rows, answers, np.ones(len(rows), np.float32), learned)
