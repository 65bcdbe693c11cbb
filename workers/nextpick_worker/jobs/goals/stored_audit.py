"""Turns an audit's rows in the database into arrays, and back."""

from dataclasses import asdict, replace

import numpy as np
from sqlalchemy import Connection

from nextpick_engine.evaluation.certificate import Test
from nextpick_engine.goals.base import Audit, Decision
from nextpick_engine.tasks.base import Task
from nextpick_server.store import machine_labels
from nextpick_server.store.machine_labels import AuditRecord
from nextpick_server.store.pools import PoolRecord
from nextpick_worker.data.goal_state import GoalState

_FROZEN = [("key", "i8"), ("rank", "i8"), ("label", "i8"), ("chance", "f8"), ("by_person", "?")]


def load(pool: PoolRecord, task: Task, state: GoalState) -> Audit | None:
    if (record := state.audit) is None:
        return None
    test = Test(record.strata, record.allowed, record.risk, record.bet, record.seed)
    frozen = np.array(state.frozen, _FROZEN)
    rows, answers, ranks = np.full(test.size, -1), task.unanswered(test.size), frozen["rank"]
    chances, by_person = np.zeros(test.size), np.zeros(test.size, bool)
    rows[ranks], answers[ranks] = frozen["key"] - pool.first_key, task.encode(record.labels)[frozen["label"]]
    chances[ranks], by_person[ranks] = frozen["chance"], frozen["by_person"]
    return Audit(
        record.number,
        test,
        record.confidence,
        rows,
        answers,
        chances,
        by_person,
        None if record.experts is None else tuple(record.experts),
        record.cut,
        record.drawn,
        state.is_intact,
    )


def save(
    conn: Connection, pool: PoolRecord, task: Task, state: GoalState, decision: Decision, model: int | None
) -> int | None:
    """`pool` is as the job saw it. Gives the version of the model whose answers are audited."""
    earlier = _superseded(conn, pool, state, decision)
    if (audit := decision.audit) is None:
        machine_labels.keep_only(conn, pool, earlier)
        return None
    test = audit.test
    record = AuditRecord(
        number=audit.number,
        **asdict(test),
        confidence=audit.confidence,
        experts=audit.experts,
        labels=[],
        version=pool.version,
        model=model,
        class_epoch=pool.class_epoch,
        settings_version=pool.settings_version,
        label_version=pool.label_version,
        cut=audit.cut,
        drawn=audit.drawn,
        reach=test.time_after(audit.drawn),
    )
    machine_labels.keep_only(conn, pool, earlier, record)
    if (before := state.audit) is not None and before.number == audit.number:
        record = replace(record, labels=before.labels, version=before.version, model=before.model)
        machine_labels.update(conn, pool, record)
        return record.model
    distinct: dict[object, int] = {}
    indexes = np.array([distinct.setdefault(answer, len(distinct)) for answer in audit.answers.tolist()])
    columns = (
        pool.first_key + audit.rows,
        np.full(test.size, audit.number),
        np.arange(test.size),
        indexes,
        audit.chances,
        test.times,
        audit.by_person,
    )
    by_key = np.argsort(audit.rows)
    rows = zip(*(column[by_key].tolist() for column in columns), strict=True)
    machine_labels.begin(conn, pool, replace(record, labels=list(map(task.decode, distinct))), rows)
    return model


def _superseded(
    conn: Connection, pool: PoolRecord, state: GoalState, decision: Decision
) -> AuditRecord | None:
    """The earlier audit whose machine labels stay for now."""
    if decision.verdict.state != "working" or (decision.audit and decision.audit.cut is not None):
        return None
    if decision.supersedes and state.audit:
        earlier = replace(state.audit, superseded=True, label_version=pool.label_version)
        machine_labels.update(conn, pool, earlier)
        return earlier
    certified = machine_labels.certified(conn, pool)
    return certified if certified and certified.superseded else None
