"""Puts items that a lead has chosen at the front of the queue."""

from sqlalchemy import Connection

from nextpick.schemas.items import Offered, OfferIn
from nextpick_server.core.errors import Conflict, Forbidden
from nextpick_server.core.sql import among, bulk_insert, json_text
from nextpick_server.core.tables import offers, skips
from nextpick_server.store import items as item_store
from nextpick_server.store import label_history, label_writer, picks, ranking
from nextpick_server.store import skips as skip_store
from nextpick_server.store.keys import Caller
from nextpick_server.store.label_rules import Entry
from nextpick_server.store.pools import PoolRecord
from nextpick_server.work import auto_select


def offer(conn: Connection, pool: PoolRecord, body: OfferIn, caller: Caller) -> Offered:
    named = item_store.ids_by_key(conn, pool, body.ids)
    absent = item_store.absent_keys(conn, pool.version, named.keys())
    keys = [key for key in named if key not in absent]
    labelled = list(label_history.current_votes(conn, keys))
    if labelled and not body.relabel:
        item = named[labelled[0]]
        detail = f"Item {item!r} has a label. Send `relabel` to withdraw the labels and ask for new ones."
        raise Conflict("already_labelled", detail, item=item, facts={"labelled": len(labelled)})
    if labelled and caller.annotator is not None:
        raise Forbidden("wrong_annotator", "A key that is tied to an annotator cannot withdraw all labels.")
    retractions = [Entry(key, named[key], None, key_name=caller.name) for key in labelled]
    label_writer.record(conn, pool, retractions, "review")
    skip_store.bring_back(conn, pool, skip_store.forget(conn, among(skips.c.key, keys)))
    _put_first(conn, pool, keys)
    auto_select.consider(conn, pool)
    return Offered(offered=len(keys), withdrawn=len(labelled))


def _put_first(conn: Connection, pool: PoolRecord, keys: list[int]) -> None:
    """No pick is recorded, so a random sample keeps the items that it drew."""
    front = ranking.front(conn, pool)
    conn.execute(offers.delete().where(among(offers.c.key, keys)))
    held_out, why = picks.held_out(conn, keys), {"explanation": {"reason": "A lead asked for this item."}}
    fresh = {"pool_id": pool.id, "wanted": pool.settings.labels_per_item, "voted": False, "skipped": False}
    rows = (
        (key, position, json_text(why | {"holdout": key in held_out}), *fresh.values())
        for position, key in enumerate(keys, front - len(keys))
    )
    bulk_insert(conn, offers, ("key", "position", "pick", *fresh), rows)
