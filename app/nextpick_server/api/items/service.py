"""Lists a pool's items, and shows one with all that is known of it."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from sqlalchemy import Connection

from nextpick.schemas.fields import split_page
from nextpick.schemas.items import Item, ItemDetail, ItemPage, ItemsQuery, ItemVote, Skip, State
from nextpick.schemas.labels import LabelEvent
from nextpick.schemas.queries import Suggestion
from nextpick_server.api.items.selection import Selection
from nextpick_server.api.labels.service import EVENTS
from nextpick_server.api.review.votes import disputed_among
from nextpick_server.core import tables
from nextpick_server.core.sql import among
from nextpick_server.core.tables import label_events, skips
from nextpick_server.store import item_states, label_history, machine_labels, picks, suggestions
from nextpick_server.store import items as item_store
from nextpick_server.store.pools import PoolRecord
from nextpick_server.store.predictions import Predictions

_LATEST_EVENTS = 100


def list_items(
    conn: Connection, pool: PoolRecord, query: ItemsQuery, predictions: Predictions | None
) -> ItemPage:
    found = Selection(conn, pool, query, predictions).page(int(query.cursor or 0), query.limit + 1)
    fields = ("data", "metadata", "labels") if query.with_data else ("metadata", "labels")
    room = item_store.fitting(conn, pool.version, [key for key, _ in found[: query.limit]], fields)
    shown, cursor = split_page(found, room, lambda entry: entry[1])
    keys = [key for key, _ in shown]
    return ItemPage(data=_describe(conn, pool, keys, predictions, query.with_data), next_cursor=cursor)


def _describe(
    conn: Connection, pool: PoolRecord, keys: Sequence[int], predictions: Predictions | None, with_data: bool
) -> list[Item]:
    ids, known = item_store.find_ids(conn, keys), item_states.load(conn, keys)
    data = item_store.facts(conn, "data", pool.version, keys if with_data else ())
    metadata = item_store.facts(conn, "metadata", pool.version, keys)
    absent, blind = item_store.absent_keys(conn, pool.version, keys), picks.blind_among(conn, keys)
    votes, skipped = label_history.current_votes(conn, keys), _skips(conn, keys)
    disputed = set(disputed_among(conn, pool, [key for key, state in known.items() if state.votes > 1]))
    by_machine = machine_labels.of(conn, pool, machine_labels.certified(conn, pool), keys)
    suggested = {key: Suggestion(**s._asdict()) for key, s in suggestions.to_show(conn, pool, keys).items()}
    predicted = confidences = [None] * len(keys)
    if predictions is not None:
        rows = np.array(keys, np.int64) - pool.first_key
        predicted, confidences = predictions.of(rows, ~np.isin(keys, list(blind)))

    def state_of(key: int) -> State:
        if votes[key]:
            return "disputed" if key in disputed else "labelled"
        return "machine" if key in by_machine else "skipped" if skipped[key] else "unlabelled"

    return [
        Item(
            id=ids[key],
            in_pool=key not in absent,
            data=data.get(key),
            metadata=metadata.get(key),
            label=known.get(key, item_states.UNTOUCHED).label,
            retired=known.get(key, item_states.UNTOUCHED).retired,
            state=state_of(key),
            annotators=list(dict.fromkeys(vote.annotator for vote in votes[key] if vote.annotator)),
            skips=skipped[key],
            machine_label=by_machine[key][0] if key in by_machine else None,
            blind=key in blind and key not in by_machine,
            suggestion=suggested.get(key),
            prediction=prediction,
            confidence=confidence,
        )
        for key, prediction, confidence in zip(keys, predicted, confidences, strict=True)
    ]


def _skips(conn: Connection, keys: Sequence[int]) -> dict[int, list[Skip]]:
    found = defaultdict(list)
    for row in conn.execute(skips.select().where(among(skips.c.key, keys)).order_by(skips.c.created_at)):
        found[row.key].append(Skip(**row._mapping))
    return found


def detail(conn: Connection, pool: PoolRecord, item: str) -> ItemDetail:
    (key,) = item_store.require_keys(conn, pool, [item])
    item_store.fitting(conn, pool.version, [key], ("data", "metadata", "labels"))
    (described,) = _describe(conn, pool, [key], None, with_data=True)
    suggested = () if described.blind else suggestions.find(conn, pool, tables.suggestions.c.key == key)
    event = label_events.c
    newest = conn.execute(EVENTS.where(event.key == key).order_by(event.since.desc()).limit(_LATEST_EVENTS))
    return ItemDetail(
        **dict(described),
        history=[LabelEvent(**row._mapping) for row in newest],
        votes=[
            ItemVote(annotator=vote.annotator, label=vote.label, decision=vote.final)
            for vote in label_history.current_votes(conn, [key])[key]
        ],
        suggestions=[Suggestion(**one._asdict()) for one in suggested],
        origin=picks.origins(conn, [key]).get(key),
    )
