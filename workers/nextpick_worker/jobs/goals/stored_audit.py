"""Turns an audit's rows in the database into arrays, and back."""

from dataclasses import asdict, replace

import numpy as np
from sqlalchemy import Connection

from nextpick_engine.evaluation.certificate import Test
from nextpick_engine.goals.base import Audit
from nextpick_engine.tasks.base import Task
from nextpick_server.store import machine_labels
from nextpick_server.store.machine_labels import AuditRecord
from nextpick_server.store.pools import PoolRecord
from nextpick_worker.data.goal_state import GoalState


def load(pool: PoolRecord, task: Task, state: GoalState) -> Audit | None:
    if (record := state.audit) is None:
        return None
    test = Test(record.strata, record.allowed, record.risk, record.bet, record.seed)
    keys, ranks, indexes = (np.array([row[n] for row in state.frozen], np.int64) for n in range(3))
    distinct = task.encode(record.labels)
    rows, answers, chances = np.full(test.size, -1), task.unanswered(test.size), np.zeros(test.size)
    rows[ranks], answers[ranks] = keys - pool.first_key, distinct[indexes]
    chances[ranks] = [row[3] for row in state.frozen]
    by_person = np.zeros(test.size, bool)
    by_person[ranks] = [row[4] for row in state.frozen]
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
    conn: Connection, pool: PoolRecord, task: Task, state: GoalState, audit: Audit | None, model: int | None
) -> int | None:
    """`pool` is as the job saw it. Gives the version of the model whose answers are audited."""
    if audit is None:
        machine_labels.end(conn, pool)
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
    if (before := state.audit) is not None and before.number == audit.number:
        record = replace(record, labels=before.labels, version=before.version, model=before.model)
        machine_labels.update(conn, pool, record)
        return record.model
    distinct: dict[object, int] = {}
    indexes = np.array([distinct.setdefault(answer, len(distinct)) for answer in audit.answers.tolist()])
    columns = (
        pool.first_key + audit.rows,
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
