"""Withdraws all the labels of one annotator or one import, and brings them back."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import sqlalchemy as sa
from sqlalchemy import Connection

from nextpick.schemas.withdrawals import Import, Restored, Withdrawal, WithdrawalIn, Withdrawals
from nextpick_server.core.errors import Conflict, NotFound
from nextpick_server.core.sql import Now, among, count_rows, slices
from nextpick_server.core.tables import label_events, withdrawals
from nextpick_server.store import class_history, label_history, label_writer, reliabilities
from nextpick_server.store import pools as pool_store
from nextpick_server.store.consensus import Vote
from nextpick_server.store.label_history import CURRENT
from nextpick_server.store.label_rules import Entry, written_again
from nextpick_server.store.pools import PoolRecord
from nextpick_server.work import auto_select

_EVENT = label_events.c


def list_all(conn: Connection, pool: PoolRecord) -> Withdrawals:
    done = sa.select(withdrawals).where(withdrawals.c.pool_id == pool.id).order_by(withdrawals.c.number)
    imports = sa.select(_EVENT.snapshot, sa.func.count()).where(
        _EVENT.pool_id == pool.id, _EVENT.snapshot.is_not(None), CURRENT
    )
    counts = conn.execute(imports.group_by(_EVENT.snapshot).order_by(_EVENT.snapshot))
    return Withdrawals(
        data=[Withdrawal(**row._mapping) for row in conn.execute(done)],
        imports=[Import(snapshot=version, labels=count) for version, count in counts],
    )


def withdraw(conn: Connection, pool: PoolRecord, body: WithdrawalIn, key_name: str | None) -> Withdrawal:
    if pool.task.extend is not None:
        raise Conflict(
            "unsupported_task", "An image's one label holds everybody's regions. Retract them singly."
        )
    chosen = _whose(body) & CURRENT
    query = sa.select(_EVENT.key).where(_EVENT.pool_id == pool.id, chosen).distinct().order_by(_EVENT.key)
    if not (voted := conn.scalars(query).all()):
        whose = f"the upload {body.snapshot}" if body.annotator is None else repr(body.annotator)
        raise Conflict("nothing_to_withdraw", f"No label of {whose} stands in this pool.")
    since, count = pool.label_version, 0
    for keys in slices(voted):
        found = label_history.votes(conn, among(_EVENT.key, keys), chosen)
        ending = [vote for some in found.values() for vote in some]
        ends = [Entry(key, "", None, body.annotator, key_name=key_name) for key in keys]
        label_writer.replace_votes(conn, pool, ends, ending, "withdrawal")
        count += len(ending)
    reliabilities.forget(conn, pool, body.annotator or "")
    auto_select.consider(conn, pool)
    earlier = count_rows(conn, withdrawals.c.pool_id == pool.id)
    insert = withdrawals.insert().values(
        **body.model_dump(),
        pool_id=pool.id,
        number=earlier + 1,
        labels=count,
        since=since,
        last=pool.label_version,
        class_epoch=pool.class_epoch,
        created_at=Now(),
    )
    return Withdrawal(**conn.execute(insert.returning(withdrawals)).one()._mapping)


def undo(conn: Connection, pool: PoolRecord, number: int, key_name: str | None) -> Restored:
    own = (withdrawals.c.pool_id == pool.id) & (withdrawals.c.number == number)
    if (record := conn.execute(sa.select(withdrawals).where(own)).first()) is None:
        raise NotFound("withdrawal_not_found", f"The pool has no withdrawal {number}.")
    if record.undone_at is not None:
        return Restored(restored=0)
    its = sa.select(_EVENT.key).where(
        _EVENT.pool_id == pool.id, _EVENT.since.between(record.since + 1, record.last)
    )
    keys = sorted(set(conn.scalars(its)) - _replaced(conn, pool, record))
    restored = sum(_restore(conn, pool, record, some, key_name) for some in slices(keys))
    conn.execute(withdrawals.update().where(own).values(undone_at=Now()))
    auto_select.consider(conn, pool)
    return Restored(restored=restored)


def _whose(body: WithdrawalIn) -> sa.ColumnElement[bool]:
    return _EVENT.snapshot == body.snapshot if body.annotator is None else _EVENT.annotator == body.annotator


def _replaced(conn: Connection, pool: PoolRecord, record: Any) -> set[int]:
    """Items that have since had a newer answer of the same annotator's, or an unnamed one that ends all."""
    later = sa.select(_EVENT.key).where(
        _EVENT.pool_id == pool.id,
        _EVENT.since > record.last,
        _EVENT.source.in_(("labels", "snapshot")),
        ~_EVENT.further,
        _EVENT.annotator.is_(None) | (_EVENT.annotator == record.annotator),
    )
    return set(conn.scalars(later))


def _restore(
    conn: Connection, pool: PoolRecord, record: Any, keys: Sequence[int], key_name: str | None
) -> int:
    names = class_history.renamed_since(conn, pool, record.class_epoch)
    ended = label_history.votes(
        conn, among(_EVENT.key, keys), _EVENT.until.between(record.since + 1, record.last)
    )
    current = label_history.current_votes(conn, keys)
    back: dict[int, list[Vote]] = {}
    for key, some in ended.items():
        decided = any(vote.final for vote in current[key])
        if own := [
            replace(v, label=pool.task.rename(v.label, names)) for v in some if not (v.final and decided)
        ]:
            back[key] = own
    pool_store.learn_classes(
        conn, pool, pool.task.classes_in(v.label for some in back.values() for v in some)
    )
    # All of an item's votes are written again, since their order breaks ties.
    entries = [
        written_again(key, vote, key_name)
        for key, some in back.items()
        for vote in sorted(some + current[key], key=lambda vote: vote.event_id)
    ]
    if entries:
        ending = [vote for key in back for vote in current[key]]
        label_writer.replace_votes(conn, pool, entries, ending, "restoration")
    return sum(map(len, back.values()))
