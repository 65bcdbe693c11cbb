"""A pool's audits, and the answers that they are about.

The answers are stored when the audit begins, ranked from the surest. Those that are no person's become
machine labels when it gets a `cut`. Where many new items need another audit, the one with the cut is
`superseded`: its machine labels stay until the new one has a cut, so at most one has a cut at any time.
Nothing that reads people's labels looks at these tables, so they never train a model.
Every function that writes needs the pool's lock.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from typing import Any

import sqlalchemy as sa
from sqlalchemy import ColumnElement, Connection

from nextpick.schemas.goal_settings import FinishGoal
from nextpick_server.core.sql import Now, among, bulk_insert, bulk_select, count_rows, exists
from nextpick_server.core.tables import audits, item_facts, item_states, label_events, skips
from nextpick_server.core.tables import machine_labels as answers
from nextpick_server.store import class_history, goals
from nextpick_server.store import items as item_store
from nextpick_server.store.pools import PoolRecord


@dataclass(frozen=True)
class AuditRecord:
    number: int
    strata: Sequence[tuple[int, float]]
    """From the surest answers on: how many are drawn at one rate, and that rate."""
    allowed: int
    risk: float
    bet: float
    seed: int
    confidence: float
    experts: Sequence[str] | None
    """The reference, or empty for the team. None if the audit took every person's label as right."""
    labels: list[Any]
    """The distinct ones among the model's answers."""
    version: int
    """Of the pool when the audit began. Its other versions are those at which it was last checked."""
    model: int | None
    class_epoch: int
    settings_version: int
    label_version: int
    cut: int | None
    """The answers ranked before it are certified."""
    drawn: int
    reach: float
    """The first `drawn` draws are the evidence, and the last of them came at this time."""
    superseded: bool = False


def count(conn: Connection, pool: PoolRecord) -> int:
    return count_rows(conn, audits.c.pool_id == pool.id)


def current(conn: Connection, pool: PoolRecord) -> AuditRecord | None:
    """The audit that the goal follows."""
    return _find(conn, pool, ~audits.c.superseded)


def with_cut(conn: Connection, pool: PoolRecord) -> AuditRecord | None:
    return _find(conn, pool, audits.c.cut.is_not(None))


def _find(conn: Connection, pool: PoolRecord, which: ColumnElement[bool]) -> AuditRecord | None:
    """None if it has ended, or a class that its answers name has been merged or removed."""
    columns = audits.c[tuple(AuditRecord.__annotations__)]
    row = conn.execute(sa.select(*columns).where(_not_ended(pool), which)).first()
    audit = None if row is None else AuditRecord(*row)
    if audit is None or audit.class_epoch == pool.class_epoch:
        return audit
    named = {name for label in audit.labels for name in pool.task.classes_of(label)}
    kept = set(pool.classes).difference(class_history.renamed_since(conn, pool, audit.class_epoch))
    return audit if named <= kept else None


def _not_ended(pool: PoolRecord) -> ColumnElement[bool]:
    return (audits.c.pool_id == pool.id) & audits.c.ended_at.is_(None)


def begin(conn: Connection, pool: PoolRecord, audit: AuditRecord, rows: Iterable[tuple[Any, ...]]) -> None:
    """Each of `rows` has the columns of the table `machine_labels`, in order."""
    conn.execute(audits.insert().values(pool_id=pool.id, created_at=Now(), **asdict(audit)))
    bulk_insert(conn, answers, answers.c.keys(), rows)


def update(conn: Connection, pool: PoolRecord, audit: AuditRecord) -> None:
    conn.execute(
        audits.update().where(_not_ended(pool), audits.c.number == audit.number).values(asdict(audit))
    )


def keep_only(conn: Connection, pool: PoolRecord, *kept: AuditRecord | None) -> None:
    """Ends the other audits. Their rows stay, since later audits must count the risk that they have spent."""
    numbers = [audit.number for audit in kept if audit]
    others = audits.update().where(_not_ended(pool), audits.c.number.not_in(numbers))
    if conn.execute(others.values(ended_at=Now())).rowcount:
        conn.execute(answers.delete().where(pool.owns(answers.c.key), answers.c.audit.not_in(numbers)))


def _rewritten(audit: AuditRecord, version: int) -> ColumnElement[bool]:
    fact = item_facts.c
    return sa.exists().where(
        fact.field == "data",
        fact.key == answers.c.key,
        fact.since > audit.version,
        item_store.holds_at(item_facts, version),
    )


def frozen(conn: Connection, pool: PoolRecord, audit: AuditRecord) -> list[tuple[Any, ...]]:
    """The answers whose items have been neither erased nor rewritten."""
    columns = answers.c["key", "rank", "label_index", "chance", "by_person"]
    own = pool.owns(answers.c.key), answers.c.audit == audit.number
    return bulk_select(conn, sa.select(*columns).where(*own, ~_rewritten(audit, pool.version)))


def certified(conn: Connection, pool: PoolRecord) -> AuditRecord | None:
    """The audit whose certificate stands, unless the classes, evidence, experts or goal have changed."""
    audit = with_cut(conn, pool)
    if audit is None or _asks_more(conn, pool):
        return None
    if set(audit.experts or ()) != set(pool.settings.experts) and isinstance(pool.settings.goal, FinishGoal):
        return None
    return audit if is_intact(conn, pool, audit) else None


def is_intact(conn: Connection, pool: PoolRecord, audit: AuditRecord) -> bool:
    """Whether it has a cut, and no label that the cut rests on has changed since that was last checked."""
    if audit.cut is None:
        return False
    event = label_events.c
    is_evidence = sa.exists().where(
        answers.c.key == event.key,
        answers.c.audit == audit.number,
        answers.c.rank < audit.cut,
        answers.c.drawn_at <= audit.reach,
    )
    # No job checks a superseded audit again, and its successor asks for second opinions on any item.
    changes = [event.since > audit.label_version, *([~event.further] if audit.superseded else [])]
    return not exists(conn, event.pool_id == pool.id, *changes, is_evidence)


@contextmanager
def renaming(
    conn: Connection, pool: PoolRecord, names: Mapping[str, str], classes: Sequence[str]
) -> Iterator[None]:
    """Around a change to these `classes`. If it only gives them new `names`, the audits carry on."""
    found = [current(conn, pool), _find(conn, pool, audits.c.superseded)]
    only_names = sorted(names.get(name, name) for name in pool.classes) == sorted(classes)
    before = [(audit, is_intact(conn, pool, audit)) for audit in found if audit and only_names]
    yield
    for audit, intact in before:
        following = replace(
            audit,
            labels=[pool.task.rename(label, names) for label in audit.labels],
            class_epoch=pool.class_epoch,
            settings_version=pool.settings_version,
            # Renaming rewrites people's labels, which is no change of the evidence.
            label_version=pool.label_version if intact else audit.label_version,
        )
        update(conn, pool, following)


def _asks_more(conn: Connection, pool: PoolRecord) -> bool:
    """Whether the goal is stricter than the last one that a job has held the audit against."""
    if not isinstance(goal := pool.settings.goal, FinishGoal):
        return False
    if (progress := goals.get(conn, pool)) is None or progress.goal["kind"] != goal.kind:
        return True
    judged = FinishGoal.model_validate(progress.goal)
    return goal.max_error < judged.max_error or goal.confidence > judged.confidence


def given(pool: PoolRecord, audit: AuditRecord) -> ColumnElement[bool]:
    """Whether an answer is a machine label."""
    key = answers.c.key
    return sa.and_(
        answers.c.audit == audit.number,
        answers.c.rank < audit.cut,
        answers.c.drawn_at > audit.reach,
        ~answers.c.by_person,
        ~sa.exists().where(item_states.c.key == key, item_states.c.votes > 0),
        ~sa.exists().where(skips.c.key == key),
        ~item_store.is_absent(key, pool.version),
        ~_rewritten(audit, pool.version),
    )


def of(
    conn: Connection, pool: PoolRecord, audit: AuditRecord | None, keys: Iterable[int]
) -> dict[int, tuple[Any, float]]:
    """The machine labels of those items that have one, each with the estimated chance that it is right."""
    if audit is None:
        return {}
    query = sa.select(*answers.c["key", "label_index", "chance"])
    found = conn.execute(query.where(among(answers.c.key, keys), given(pool, audit)))
    return {key: (audit.labels[index], round(1 - chance, 3)) for key, index, chance in found}


def total(conn: Connection, pool: PoolRecord) -> int:
    audit = certified(conn, pool)
    return 0 if audit is None else count_rows(conn, pool.owns(answers.c.key), given(pool, audit))
