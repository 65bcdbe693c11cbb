"""The queue of labels that need a second look, and the decisions that settle them."""

from typing import Any

import sqlalchemy as sa
from sqlalchemy import Connection

from nextpick.schemas.labels import LabelIn, LabelsAccepted, LabelsIn, Vote
from nextpick.schemas.review import DecisionsIn, ReviewItem, ReviewQuery, ReviewQueue
from nextpick_server.api.labels import intake
from nextpick_server.api.review.votes import find_disputed, is_settled, of_contested_items
from nextpick_server.core.errors import Conflict
from nextpick_server.core.sql import among
from nextpick_server.core.tables import item_states
from nextpick_server.store import item_states as states
from nextpick_server.store import items as item_store
from nextpick_server.store import label_history, skips
from nextpick_server.store.keys import Caller
from nextpick_server.store.pools import PoolRecord
from nextpick_server.work import views

KIND = views.Kind("review", views.cannot_classify)


def present(query: ReviewQuery, conn: Connection, pool: PoolRecord, output: Any) -> ReviewQueue:
    disputed = dict.fromkeys(find_disputed(conn, pool, of_contested_items(pool)), "disagreement")
    suspects = _likely_mislabels(conn, pool, output or [])
    undisputed = [key for key in suspects if key not in disputed]
    queue = disputed | dict.fromkeys(undisputed, "likely_mislabel")
    keys = [key for key, reason in queue.items() if query.reason in (None, reason)][: query.limit]
    keys = keys[: item_store.fitting(conn, pool.version, keys, ("data", "labels"))]
    ids, data = item_store.find_ids(conn, keys), item_store.facts(conn, "data", pool.version, keys)
    known = states.load(conn, keys)
    votes = label_history.current_votes(conn, keys)
    items = [
        ReviewItem(
            id=ids[key],
            data=data.get(key),
            reason=queue[key],
            label=known[key].label,
            votes=[Vote(annotator=vote.annotator, label=vote.label) for vote in votes[key]],
            suggestion=suspects.get(key, {}).get("suggestion"),
            confidence=suspects.get(key, {}).get("confidence"),
        )
        for key in keys
    ]
    return ReviewQueue(
        disagreements=len(disputed),
        likely_mislabels=len(undisputed),
        retired=skips.count_retired(conn, pool),
        items=items,
    )


def _likely_mislabels(
    conn: Connection, pool: PoolRecord, found: list[dict[str, Any]]
) -> dict[int, dict[str, Any]]:
    """Those that the worker found, less those that have been corrected or settled since."""
    suspects = {pool.first_key + suspect["row"]: suspect for suspect in found}
    state = item_states.c
    query = sa.select(state.key, state.label).where(among(state.key, suspects), ~is_settled(pool, state.key))
    current = dict(conn.execute(query).all())
    return {key: suspect for key, suspect in suspects.items() if current.get(key) == suspect["label"]}


def settle(conn: Connection, pool: PoolRecord, body: DecisionsIn, caller: Caller) -> LabelsAccepted:
    if pool.task.extend is not None:
        raise Conflict("unsupported_task", "Regions have one label each: correct them with new labels.")
    given = [LabelIn(id=entry.id, label=entry.label, annotator=body.reviewer) for entry in body.decisions]
    decisions = LabelsIn(labels=given, own_only=body.own_only, class_epoch=body.class_epoch)
    return intake.add(conn, pool.name, intake.Post(decisions, caller, final=True))
