"""The ways back from a skip: the annotator's own, and a lead's."""

from sqlalchemy import Connection

from nextpick.schemas.queries import ClearSkips, LeaseRequest, SkipsCleared, Unskipped
from nextpick_server.core.sql import among
from nextpick_server.core.tables import skips
from nextpick_server.store import item_states, label_history, ranking
from nextpick_server.store import items as item_store
from nextpick_server.store import pools as pool_store
from nextpick_server.store import skips as skip_store
from nextpick_server.work import auto_select


def unskip(conn: Connection, body: LeaseRequest) -> Unskipped:
    pool = pool_store.get(conn, body.pool, lock=True)
    ids = dict(zip(item_store.require_keys(conn, pool, body.ids, "ids"), body.ids, strict=True))
    undone = skip_store.forget(conn, skips.c.annotator == body.annotator, among(skips.c.key, ids))
    skip_store.bring_back(conn, pool, undone)
    wanted = undone - item_store.absent_keys(conn, pool.version, undone)
    wanted -= label_history.voted_on(conn, wanted, body.annotator)
    known = item_states.load(conn, wanted)
    states = {key: known.get(key, item_states.UNTOUCHED) for key in wanted}
    held = ranking.hold_again(conn, pool, body.annotator, states)
    auto_select.consider(conn, pool)
    return Unskipped(
        unskipped=[item for key, item in ids.items() if key in undone],
        held=[item for key, item in ids.items() if key in held],
    )


def clear(conn: Connection, name: str, body: ClearSkips) -> SkipsCleared:
    pool = pool_store.get(conn, name, lock=True)
    if body.ids is None:
        cleared = skip_store.forget(conn, pool.owns(skips.c.key))
    else:
        keys = item_store.require_keys(conn, pool, body.ids, "ids")
        cleared = skip_store.forget(conn, among(skips.c.key, keys))
    back = skip_store.bring_back(conn, pool, cleared)
    auto_select.consider(conn, pool)
    return SkipsCleared(cleared=len(cleared), brought_back=back)
