"""Gathers a pool's random samples and its sources of answers, for the report."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from nextpick_engine.evaluation import random_samples
from nextpick_engine.evaluation.scoring import Evaluation
from nextpick_engine.evaluation.sources import Source, Survey
from nextpick_engine.labels import sources
from nextpick_engine.pool import Mask, Rows
from nextpick_server.store import models
from nextpick_worker.data import goal_state
from nextpick_worker.jobs.goals import stored_audit, stored_sources
from nextpick_worker.jobs.learning.base import Fitted
from nextpick_worker.jobs.learning.session import Session

PROBABILITIES = "probabilities"
"""The name of the caller's probabilities as a source."""


def load(session: Session, found: Evaluation) -> Survey:
    run, pool = session.run, session.pool
    samples = random_samples.from_queue(pool, session.labels.mask("control"))
    if audit := stored_audit.load(run.pool, session.task, goal_state.read(run)):
        # The labels that people gave before it are known, whether or not it has drawn them.
        samples.append(random_samples.from_audit(pool, audit.test, np.where(audit.by_person, -1, audit.rows)))
    if not run.pool.task.chooses_classes:
        return Survey(pool, samples, [])
    model = None
    if any((sample.drawn & sample.is_random).any() for sample in samples):
        with suppress(models.Removed):
            model = _model(session, found)
    return Survey(pool, samples, _sources(session), model)


def _by_row(session: Session, name: str, found: sources.Source | None) -> Source:
    """Its first choice for each row. Without `found`, it has answered nothing."""
    size = len(session.pool.answers)
    asked, answers, sure = np.zeros(size, bool), session.task.unanswered(size), np.zeros(size, np.float32)
    if found is not None:
        asked[found.rows], answers[found.rows] = True, found.answers[:, 0]
        sure[found.rows] = np.nan_to_num(found.chances[:, 0], nan=1)
    return Source(name, asked, answers, sure, may_know=np.zeros(size, bool))


def _sources(session: Session) -> list[Source]:
    suggested, errors = stored_sources.of_suggestions(session), session.run.reader.source_errors()
    found = [_by_row(session, name, suggested.get(name)) for name in sorted({*suggested, *errors})]
    for one in found:
        one.asked[errors.get(one.name, [])] = True
    for own in stored_sources.of_probabilities(session):
        found.append(
            replace(_by_row(session, PROBABILITIES, own), may_know=_known_to_caller(session, own.rows))
        )
    return found


def _known_to_caller(session: Session, rows: Rows) -> Mask:
    """Their model may have learned any label from before those rows' probabilities, but the holdout's."""
    pool, copy = session.pool, session.run.reader.copy_of("probabilities")
    labelled, known = np.flatnonzero(pool.labelled), np.zeros(len(pool.answers), bool)
    then = session.run.reader.labelled_count_at(int(copy.versions[rows].max()))
    known[labelled[np.argsort(session.labelled_at[labelled], kind="stable")[:then]]] = True
    return known & ~pool.held_out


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
    guesses = model.answers_out_of_fold(task) or labels.out_of_fold
    by_item = {int(pool.copies[row]): answer for row, answer in guesses.items()}
    answers, guessed = task.predict(model, rows)[0], np.isin(pool.copies, list(by_item))
    answers[guessed[rows]] = [by_item[item] for item in pool.copies[rows[guessed[rows]]].tolist()]
    learned = np.isin(pool.copies, pool.copies[labels.rows]) & ~guessed
    own = sources.Source(rows, answers[:, None], np.ones((len(rows), 1)))
    return replace(_by_row(session, "model", own), may_know=learned)
