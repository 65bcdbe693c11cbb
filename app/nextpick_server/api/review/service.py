"""The queue of labels that need a second look, and the decisions that settle them."""

from typing import Any

import sqlalchemy as sa
from sqlalchemy import Connection

from nextpick.schemas.labels import LabelIn, LabelsAccepted, LabelsIn
from nextpick.schemas.review import DecisionsIn, ReviewItem, ReviewQuery, ReviewQueue, Vote
from nextpick_server.api.labels import intake
from nextpick_server.api.review.votes import find_disputed, is_settled, of_contested_items
from nextpick_server.core.errors import Conflict
from nextpick_server.core.sql import among
from nextpick_server.core.tables import item_states, label_events
from nextpick_server.store import item_states as states
from nextpick_server.store import items as item_store
from nextpick_server.store import label_history, skips
from nextpick_server.store import pools as pool_store
from nextpick_server.store.keys import Caller
from nextpick_server.store.pools import PoolRecord
from nextpick_server.work import views

KIND = views.Kind("review")


def present(query: ReviewQuery, conn: Connection, pool: PoolRecord, output: Any) -> ReviewQueue:
    disputed = find_disputed(conn, pool, of_contested_items(pool))
    doubts = _doubts(conn, pool, output or [])
    undisputed = doubts.keys() - set(disputed)
    queue = dict.fromkeys(disputed, "disagreement") | {
        k: "likely_mislabel" for k in doubts if k in undisputed
    }
    keys = [key for key, reason in queue.items() if query.reason in (None, reason)][: query.limit]
    keys = keys[: item_store.fitting(conn, pool.version, keys, ("data", "labels"))]
    ids, data = item_store.find_ids(conn, keys), item_store.facts(conn, "data", pool.version, keys)
    known = states.load(conn, keys)
    votes = label_history.votes(conn, among(label_events.c.key, keys), label_history.STANDING)
    items = [
        ReviewItem(
            id=ids[key],
            data=data.get(key),
            reason=queue[key],
            label=known[key].label,
            votes=[Vote(annotator=vote.annotator, label=vote.label) for vote in votes[key]],
            suggestion=doubts.get(key, {}).get("suggestion"),
            confidence=doubts.get(key, {}).get("confidence"),
        )
        for key in keys
    ]
    return ReviewQueue(
        disagreements=len(disputed),
        likely_mislabels=len(undisputed),
        retired=skips.count_retired(conn, pool),
        items=items,
    )


def _doubts(conn: Connection, pool: PoolRecord, found: list[dict[str, Any]]) -> dict[int, dict[str, Any]]:
    """The worker's, less those that have been corrected or settled since."""
    doubts = {pool.first_key + doubt["row"]: doubt for doubt in found}
    state = item_states.c
    query = sa.select(state.key, state.label).where(among(state.key, doubts), ~is_settled(pool, state.key))
    current = dict(conn.execute(query).all())
    return {key: doubt for key, doubt in doubts.items() if current.get(key) == doubt["label"]}


def settle(conn: Connection, name: str, body: DecisionsIn, caller: Caller) -> LabelsAccepted:
    if pool_store.get(conn, name, lock=True).task.extend is not None:
        raise Conflict("unsupported_task", "Regions have one label each: correct them with new labels.")
    given = [LabelIn(id=entry.id, label=entry.label, annotator=body.reviewer) for entry in body.decisions]
    decisions = LabelsIn(labels=given, own_only=body.own_only, class_epoch=body.class_epoch)
    return intake.add(conn, name, intake.Post(decisions, caller, final=True))
