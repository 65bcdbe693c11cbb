"""Skips, and the ways back from one: the annotator's own, and a lead's."""

import sqlalchemy as sa
from sqlalchemy import Connection

from nextpick.schemas.queries import ClearSkips, LeaseRequest, Skipped, SkipRequest, SkipsCleared, Unskipped
from nextpick_server.core.sql import Now, among, upsert
from nextpick_server.core.tables import leases, offers, skips
from nextpick_server.store import item_states, label_history, ranking
from nextpick_server.store import items as item_store
from nextpick_server.store import skips as skip_store
from nextpick_server.store.pools import PoolRecord
from nextpick_server.work import auto_select


def skip(conn: Connection, pool: PoolRecord, body: SkipRequest) -> Skipped:
    ids = item_store.ids_by_key(conn, pool, body.ids)
    if not ids:
        return Skipped(skipped=[], retired=[])
    insert = upsert(conn, skips).values(annotator=body.annotator, created_at=Now(), note=body.note)
    noted = {"note": sa.func.coalesce(insert.excluded.note, skips.c.note)}
    conn.execute(
        insert.on_conflict_do_update(index_elements=["key", "annotator"], set_=noted),
        [{"key": key} for key in ids],
    )
    conn.execute(leases.delete().where(leases.c.annotator == body.annotator, among(leases.c.key, ids)))
    conn.execute(offers.update().where(among(offers.c.key, ids)).values(skipped=True))
    often = sa.select(skips.c.key).where(among(skips.c.key, ids)).group_by(skips.c.key)
    retired = set(conn.scalars(often.having(sa.func.count() >= pool.settings.max_skips)))
    if (experts := pool.settings.experts) and pool.settings.goal is None:
        # Nobody else would ever be offered these.
        reserved = sa.select(offers.c.key).where(among(offers.c.key, ids), offers.c.experts_only)
        by_experts = often.where(skips.c.key.in_(reserved), among(skips.c.annotator, experts))
        retired.update(conn.scalars(by_experts.having(sa.func.count() == len(experts))))
    if retired:
        item_states.change(conn, pool, {key: {"retired": True} for key in retired})
        ranking.withdraw(conn, retired)
    auto_select.consider(conn, pool)
    return Skipped(skipped=list(ids.values()), retired=[item for key, item in ids.items() if key in retired])


def unskip(conn: Connection, pool: PoolRecord, body: LeaseRequest) -> Unskipped:
    ids = item_store.ids_by_key(conn, pool, body.ids)
    undone = skip_store.forget(conn, skips.c.annotator == body.annotator, among(skips.c.key, ids))
    skip_store.bring_back(conn, pool, undone)
    wanted = undone - item_store.absent_keys(conn, pool.version, undone)
    wanted -= {key for key, voter in label_history.voters(conn, wanted) if voter == body.annotator}
    held = ranking.hold_again(conn, pool, body.annotator, wanted)
    auto_select.consider(conn, pool)
    return Unskipped(
        unskipped=[item for key, item in ids.items() if key in undone],
        held=[item for key, item in ids.items() if key in held],
    )


def clear(conn: Connection, pool: PoolRecord, body: ClearSkips) -> SkipsCleared:
    keys = None if body.ids is None else item_store.ids_by_key(conn, pool, body.ids)
    cleared = skip_store.forget(conn, pool.owns(skips.c.key) if keys is None else among(skips.c.key, keys))
    back = skip_store.bring_back(conn, pool, cleared)
    auto_select.consider(conn, pool)
    return SkipsCleared(cleared=len(cleared), brought_back=back)
