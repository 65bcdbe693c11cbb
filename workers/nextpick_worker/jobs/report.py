"""The `report` job."""

from contextlib import suppress

import numpy as np
from sqlalchemy import Connection

from nextpick.schemas.goal_settings import ModelGoal
from nextpick.schemas.reports import Example, Report, Topic
from nextpick_engine.evaluation import new_topics, report, stopping
from nextpick_engine.evaluation.scoring import Evaluation, evaluate
from nextpick_engine.numerics.space import subsample
from nextpick_engine.pool import Mask, Rows
from nextpick_engine.tasks.base import Model
from nextpick_server.store.pools import PoolRecord
from nextpick_server.work import views
from nextpick_server.work.job_kind import Outcome
from nextpick_server.work.rankings import is_ranking_queued
from nextpick_worker.data import goal_state
from nextpick_worker.data.run import Run
from nextpick_worker.data.sharded_embeddings import Embeddings
from nextpick_worker.jobs import survey
from nextpick_worker.jobs.learning.session import Session
from nextpick_worker.jobs.maps.job import captions

COVERAGE_SAMPLE, COVERAGE_LABELS = 2000, 5000


class _RankingWaits(Exception):
    pass


def run_report(run: Run) -> Outcome:
    """Between two models it lets a waiting ranking go first, and later goes on where it was."""

    def give_way() -> None:
        if run.reader.query(is_ranking_queued, run.pool):
            raise _RankingWaits

    session = Session(run)
    session.before_training = give_way
    with suppress(_RankingWaits):
        return _outcome(session)
    store = session.storing(evaluate(session.pool).model)

    def keep(conn: Connection, _: PoolRecord) -> None:
        store(conn)

    return Outcome(commit=keep, parts=[])


def _outcome(session: Session) -> Outcome:
    run, found = session.run, evaluate(session.pool)
    result = _report(session, found)
    model: Model | None = found.model if found.accuracy else None
    # The tagger is quick to train, so a pool of spans has a figure even without a holdout.
    if model is None and run.pool.task.label == "spans" and session.pool.can_learn(found.training):
        model, result.labels = found.model, len(found.training)
        result.cross_validated = session.cross_validated(model)
    store, output = session.storing(model, found), result.model_dump()
    outcome = views.outcome(run.job, output, also=lambda conn: output.update(model=store(conn)))
    outcome.diagnostics["remaining"] = run.pool.remaining
    return outcome


def _report(session: Session, found: Evaluation) -> Report:
    run, pool, embeddings = session.run, session.pool, session.embeddings
    goal, scope, ending = run.pool.settings.goal, pool.population & pool.embedded, goal_state.ending(run)
    topics = _new_topics(embeddings, scope, pool.answers) if embeddings and pool.task.has_one_class else []
    other_work = "The pool's goal is not reached yet." if goal and not ending else None
    if topics:
        other_work = "An upload has brought a new topic: label some of its items."
    stopped_by = ending.model.stopped_by if ending and ending.model else None
    advice = stopping.advise(found, goal.accuracy if isinstance(goal, ModelGoal) else None, stopped_by)
    out_of_reach = int((run.reader.present & ~pool.skipped & ~pool.labelled & ~scope).sum())
    advice = report.unless_work_is_due(advice, found, out_of_reach, other_work)
    given = int(np.append(session.picked_by[found.training].astype(bool), True).argmax())
    if embeddings is None:
        advice = report.without_model(pool)
    result = report.report(found, advice, session.labels.mask("control"), given)
    result.new_topics, result.warnings = topics, result.warnings + run.warnings
    if embeddings and not pool.holdout_share and not result.holdout.labelled:
        result.warnings.append("The model is measured only on a random holdout, and the pool has none.")
    if embeddings and len(pool.training) and len(sample := subsample(np.flatnonzero(scope), COVERAGE_SAMPLE)):
        labelled = subsample(pool.training, COVERAGE_LABELS)
        result.stopping.coverage = report.coverage(embeddings.space(sample), sample, labelled)
    sampled = survey.load(session, found)
    result.sources, result.comparisons = sampled.results(), sampled.comparisons()
    result.class_shares = sampled.class_shares()
    return result


def _new_topics(embeddings: Embeddings, population: Mask, answers: Rows) -> list[Topic]:
    reader, rng = embeddings.run.reader, np.random.default_rng(embeddings.run.pool.settings.seed)
    rows = np.flatnonzero(population)
    known = np.flatnonzero(embeddings.has & (population | (answers >= 0)))
    found = []
    for start, end in new_topics.latest_uploads(reader.arrivals(), len(population)):
        new, old = rows[(start <= rows) & (rows < end)], known[known < start]
        if len(old):
            found += new_topics.find(embeddings.space(old), new, old, answers, rng)
    return [_described(embeddings.run, group) for group in found[: new_topics.MOST_TOPICS]]


def _described(run: Run, group: Rows) -> Topic:
    shown = captions(run, group[: new_topics.EXAMPLES])
    return Topic(items=len(group), examples=[Example(**one) for one in shown.values()])
