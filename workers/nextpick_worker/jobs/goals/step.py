"""A `select` job in a pool with a goal: the goal's rule judges the pool, and then the queue is filled."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from sqlalchemy import Connection

from nextpick.schemas.goal_figures import ModelFigures
from nextpick_engine.pool import Rows
from nextpick_server.store import goals as goal_store
from nextpick_server.store import machine_labels
from nextpick_server.store.pools import PoolRecord
from nextpick_server.work import goals
from nextpick_server.work.job_kind import Outcome, Picked
from nextpick_worker.data import goal_state, metadata, sampling_groups
from nextpick_worker.data.examples import Examples, load_examples
from nextpick_worker.data.goal_state import GoalState
from nextpick_worker.data.labels import Labels, encode
from nextpick_worker.data.run import Run
from nextpick_worker.jobs import mixing, selection
from nextpick_worker.jobs.embedding import warn_of_failure
from nextpick_worker.jobs.goals import stored_audit, stored_search
from nextpick_worker.jobs.goals.kinds import RULES
from nextpick_worker.jobs.goals.situation import Decision, Offer, Situation
from nextpick_worker.jobs.training import FEWEST_HOLDOUT, Trained, train_model


def run_select(run: Run) -> Outcome:
    return _run_step(run) if goals.is_step(run.pool, run.job) else selection.run_selection(run)


def _run_step(run: Run) -> Outcome:
    goal = run.pool.settings.goal
    assert goal is not None
    with run.monitor.phase("load"):
        warn_of_failure(run)
        state = goal_state.read(run)
        examples = load_examples(run, "short") if "embedding" in run.reader.layers else None
        labels = examples.labels if examples else run.reader.labels()
        scope = selection.scope_of(run, labels)
        situation = _situation(run, state, labels, scope, examples)
    with run.monitor.phase("goal"):
        decision = RULES[goal.kind](goal, situation)
    if decision.queue is None:
        outcome = selection.rank(run, labels, scope, decision.shortlist, decision.holdout_share)
    else:
        outcome = Outcome(_picked(run, labels, decision.queue, goal.kind), run.warnings)
    step = goals.Step(
        after=state.step,
        goal=goal.model_dump(mode="json"),
        basis=state.basis,
        done_count=run.pool.item_count - run.pool.remaining,
        verdict=decision.verdict,
        memory=decision.memory,
        picks=outcome.results,
        kept_rows=scope.kept_rows,
        store=partial(_store, run, state, decision),
    )
    outcome.diagnostics["goal"] = {"kind": goal.kind, "phase": decision.verdict.phase}
    outcome.commit = partial(goals.publish, job=run.job, step=step)
    return outcome


def _situation(
    run: Run, state: GoalState, labels: Labels, scope: selection.Scope, examples: Examples | None
) -> Situation:
    pool, size = run.pool, run.pool.row_count
    answers = np.full(size, -1)
    answers[list(labels.by_row)] = encode(pool.task.name, list(labels.by_row.values()), pool.classes)
    embedded = examples.embedded if examples else np.zeros(size, bool)
    conditions = run.job.filter or {}
    population = run.reader.present & metadata.passing(run.reader.columns(conditions), conditions, size)
    complete = (answers >= 0) & ~state.incomplete
    skipped = state.skipped.copy()
    skipped[labels.retired] = True
    holdout = mixing.reserved(run, labels)
    keys = sampling_groups.random_keys(pool.settings.seed, "holdout", size)
    training = np.flatnonzero((answers >= 0) & embedded & ~holdout)
    in_line = holdout | ((keys < pool.settings.holdout_in_effect) & (answers >= 0))
    return Situation(
        classes=pool.classes,
        answers=answers,
        training=run.reader.in_order_of_labelling(training)[0],
        population=population,
        embedded=embedded,
        complete=complete,
        skipped=skipped & ~complete,
        in_progress=scope.in_progress,
        holdout_order=sampling_groups.draw_order(keys, in_line & population & embedded, size),
        batch_size=run.job.batch_size or pool.settings.batch_size,
        seed=run.job.seed,
        learn=partial(_learn, examples),
        search=partial(stored_search.load, run, examples),
        memory=state.memory,
        vectors_coming=state.vectors_coming,
        audit=stored_audit.load(pool, state),
        audits=state.audits,
    )


def _learn(examples: Examples | None, rows: Rows) -> Trained:
    assert examples is not None
    # Its warnings are for someone who asked for a model, and would come with every step.
    warnings = examples.run.warnings
    before = list(warnings)
    trained = train_model(examples, rows)
    warnings[:] = before
    return trained


def _picked(run: Run, labels: Labels, queue: Sequence[Offer], kind: str) -> list[Picked]:
    """An item that the holdout has drawn stays the holdout's, whoever asks for it."""
    picks = []
    for offer in queue:
        held_out = labels.arms.get(offer.row) == "holdout"
        details: dict[str, Any] = {"explanation": {"reason": offer.reason}, "strategy": offer.sample or kind}
        if offer.prediction is not None and not held_out:
            details |= {"prediction": run.pool.classes[offer.prediction], "predicted_by": "head"}
        picks.append(Picked(offer.row, offer.score, details, "holdout" if held_out else "active"))
    return picks


def _as_measured(model: Trained, figures: ModelFigures | None) -> Trained:
    """The card gives the accuracy that the goal does."""
    if figures is None or (found := figures.accuracy) is None or figures.holdout_labels < FEWEST_HOLDOUT:
        return model
    card = {"accuracy": found.value, "accuracy_interval": [found.low, found.high], "measured_by": "holdout"}
    return replace(model, card=model.card | card)


def _store(run: Run, state: GoalState, decision: Decision, conn: Connection, pool: PoolRecord) -> None:
    verdict, audit, version = decision.verdict, decision.audit, None
    if isinstance(decision.model, Trained):
        version = _as_measured(decision.model, verdict.model).store(conn)
    if verdict.model is not None and verdict.state == "reached":
        verdict.model.model = version or goal_store.details(conn, pool)[0]["model"]["model"]
    # Under another kind of goal, the last audit and its machine labels stay as they are.
    if verdict.finish is None:
        return
    if audit is None:
        machine_labels.end(conn, pool)
        return
    record = stored_audit.record_of(run.pool, audit, state.audit)
    if audit.number > state.audits:
        record = replace(record, model=version)
        machine_labels.begin(conn, pool, record, stored_audit.rows_of(run.pool, audit))
    else:
        machine_labels.update(conn, pool, record)
    if verdict.finish.certificate is not None:
        verdict.finish.certificate.model = record.model
