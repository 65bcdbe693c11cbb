"""Turns an audit's rows in the database into arrays, and back."""

from dataclasses import replace

import numpy as np

from nextpick_server.store.machine_labels import AuditRecord
from nextpick_server.store.pools import PoolRecord
from nextpick_server.work.views import names_changed
from nextpick_worker.data.goal_state import GoalState
from nextpick_worker.jobs.goals.certificate import Test
from nextpick_worker.jobs.goals.situation import Audit

_NO_CLASS = -2


def load(pool: PoolRecord, state: GoalState) -> Audit | None:
    """None if the classes have changed, since people may now answer otherwise.

    A class that a label brings in during the audit only makes that draw a wrong one.
    """
    record = state.audit
    if record is None or names_changed(pool, record.class_epoch, record.settings_version):
        return None
    if record.cut is not None and record.class_epoch != pool.class_epoch:
        return None
    test = Test(record.strata, record.allowed, record.risk, record.bet, record.seed)
    keys, ranks, classes = (np.array([row[n] for row in state.frozen], np.int64) for n in range(3))
    index = {name: position for position, name in enumerate(pool.classes)}
    rows, answers, chances = np.full(test.size, -1), np.full(test.size, _NO_CLASS), np.zeros(test.size)
    rows[ranks] = keys - pool.first_key
    answers[ranks] = np.array([index.get(name, _NO_CLASS) for name in record.classes])[classes]
    chances[ranks] = [row[3] for row in state.frozen]
    return Audit(record.number, test, record.confidence, rows, answers, chances, record.cut, record.drawn)


def record_of(pool: PoolRecord, audit: Audit, before: AuditRecord | None) -> AuditRecord:
    test = audit.test
    record = AuditRecord(
        number=audit.number,
        strata=test.strata,
        allowed=test.allowed,
        risk=test.risk,
        bet=test.bet,
        seed=test.seed,
        confidence=audit.confidence,
        classes=pool.classes,
        version=pool.version,
        model=None,
        class_epoch=pool.class_epoch,
        settings_version=pool.settings_version,
        label_version=pool.label_version,
        cut=audit.cut,
        drawn=audit.drawn,
        reach=test.time_after(audit.drawn),
    )
    if before is None or before.number != audit.number:
        return record
    return replace(record, classes=before.classes, version=before.version, model=before.model)


def rows_of(pool: PoolRecord, audit: Audit) -> list[tuple[int, int, int, float, float]]:
    ranks = np.argsort(audit.rows)
    columns = (
        pool.first_key + audit.rows,
        np.arange(len(ranks)),
        audit.answers,
        audit.chances,
        audit.test.times,
    )
    return list(zip(*(column[ranks].tolist() for column in columns), strict=True))
