"""Reads one page of an export. It works on whole columns, since a million rows leave no time for each."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Any

import numpy as np
import sqlalchemy as sa
from numpy.typing import NDArray
from sqlalchemy import ColumnElement, Connection

from nextpick.schemas.exports import ExportQuery
from nextpick_server.api.exports import certainty
from nextpick_server.api.exports.writers import PREDICTION, PROVENANCE, SOURCE, SPLIT, Further, Page, parsed
from nextpick_server.core.sql import among, json_text, select_columns, text_size, whole_number
from nextpick_server.core.tables import item_facts, item_states, items, label_events, picks
from nextpick_server.store.items import holds_at
from nextpick_server.store.picks import HELD_OUT
from nextpick_server.store.pools import PoolRecord
from nextpick_server.store.predictions import Predictions
from nextpick_server.store.reliabilities import Confidences


@dataclass(frozen=True)
class Plan:
    """Which items and columns an export has."""

    pool: PoolRecord
    """As it was when the export began."""
    query: ExportQuery
    only: NDArray[np.int64] | None = None
    """The keys of the items that meet the query's conditions, if it has any."""
    unlabelled: bool = False
    predictions: Predictions | None = None
    split: bool = False

    @property
    def further(self) -> Further:
        wanted = (SOURCE, self.query.machine_labels), (PREDICTION, self.predictions), (SPLIT, self.split)
        return {name: kind for columns, is_wanted in wanted if is_wanted for name, kind in columns.items()}


def _chosen(key: ColumnElement[int], keys: Sequence[int]) -> ColumnElement[bool]:
    """It may let a few more through: reading a range is faster than finding each key."""
    return key.between(keys[0], keys[-1]) if keys[-1] - keys[0] < 2 * len(keys) else among(key, keys)


def _facts(pool: PoolRecord, keys: Sequence[int], *fields: str) -> ColumnElement[bool]:
    fact = item_facts.c
    return fact.field.in_(fields) & _chosen(fact.key, keys) & holds_at(item_facts, pool.version)


def size(conn: Connection, pool: PoolRecord, keys: Sequence[int]) -> int:
    """The length of the text that `read` would load."""
    parts = (
        (item_facts.c.value, _facts(pool, keys, "data", "metadata")),
        (item_states.c.label, _chosen(item_states.c.key, keys)),
    )
    sums = (sa.select(sa.func.sum(text_size(conn, text))).where(own).scalar_subquery() for text, own in parts)
    return sum(total or 0 for total in conn.execute(sa.select(*sums)).one())


def read(
    conn: Connection,
    pool: PoolRecord,
    keys: list[int],
    plan: Plan,
    by_machine: Mapping[int, tuple[Any, float]] | None,
    assessed: Confidences,
) -> Page:
    def fact(field: str) -> list[Any]:
        query = sa.select(item_facts.c.key, item_facts.c.value).where(_facts(pool, keys, field))
        return _aligned(keys, *select_columns(conn, query, as_text=1))[0]

    def marked(key: ColumnElement[int], *where: ColumnElement[bool]) -> Any:
        return np.isin(rows, np.array(select_columns(conn, sa.select(key).where(*where))[0], np.int64))

    rows = np.array(keys)
    named = sa.select(items.c.key, items.c.id).where(_chosen(items.c.key, keys))
    page = {"id": _aligned(keys, *select_columns(conn, named))[0], "data": fact("data")} | _labels(conn, keys)
    page |= certainty.read(conn, pool, keys, page["label"], _chosen(label_events.c.key, keys), assessed)
    page["metadata"] = _without_own_columns(fact("metadata"), plan.further.keys() - PREDICTION.keys())
    held_out = marked(picks.c.key, _chosen(picks.c.key, keys), HELD_OUT)
    for at in np.flatnonzero(held_out).tolist():
        page["picked_by"][at] = "holdout"
    page["split"] = np.where(held_out, "test", "train").tolist()
    answered = voted = np.array(page["votes"]) > 0
    if by_machine is not None:
        answered = voted | np.isin(rows, list(by_machine))
        page["source"] = np.where(voted, "person", np.where(answered, "machine", np.array(None))).tolist()
        # A million machine labels are a few objects, and each is written out once.
        distinct = {id(label): label for label, _ in by_machine.values()}
        texts = {identity: json_text(label) for identity, label in distinct.items()}
        for at in np.flatnonzero(answered & ~voted).tolist():
            label, page["label_confidence"][at] = by_machine[keys[at]]
            page["label"][at] = texts[id(label)]
            page["decided_by"][at], page["label_disputed"][at] = "model", False
    if plan.predictions is not None:
        page["prediction"], page["confidence"] = plan.predictions.of(rows - pool.first_key, ~answered)
    # An erased item is absent and has no votes.
    wanted = (answered | plan.unlabelled) & (plan.query.holdout | ~held_out)
    wanted &= voted | ~marked(item_facts.c.key, _facts(pool, keys, "absent"))
    if wanted.all():
        return page
    flags = wanted.tolist()
    return {name: list(compress(column, flags)) for name, column in page.items()}


def _aligned(keys: list[int], found: list[int], *columns: list[Any]) -> Sequence[list[Any]]:
    """Columns of the items `found` as columns of the items `keys`, with None for those that are missing."""
    if found == keys:
        return columns
    if not found:
        return [[None] * len(keys) for _ in columns]
    return [list(map(dict(zip(found, column, strict=True)).get, keys)) for column in columns]


def _labels(conn: Connection, keys: list[int]) -> Page:
    state = item_states.c
    label, origin = (
        sa.func.coalesce(sa.cast(column, sa.Text), "null") for column in state["label", "origin"]
    )
    query = sa.select(state.key, state.votes, whole_number(conn, state.labelled_at), label, origin)
    found, votes, seconds, labels, origins = select_columns(
        conn, query.where(_chosen(state.key, keys), state.votes > 0), as_text=2
    )
    distinct = list(set(seconds))
    written = np.datetime_as_string(np.array(distinct, "datetime64[s]"), timezone="UTC").tolist()
    picked = [one or {} for one in parsed(origins)]
    arms = ["audit" if one.get("strategy") == "audit" else one.get("arm") for one in picked]
    own = {
        "label": labels,
        "votes": votes,
        "labelled_at": list(map(dict(zip(distinct, written, strict=True)).get, seconds)),
        "round": [one.get("round") for one in picked],
        "picked_by": arms,
        "strategy": [
            one["strategy"] if arm == "active" else None for one, arm in zip(picked, arms, strict=True)
        ],
    }
    page = dict(zip(own, _aligned(keys, found, *own.values()), strict=True))
    page["votes"] = [count or 0 for count in page["votes"]]
    return page


def _without_own_columns(metadata: list[str | None], taken: set[str]) -> list[str | None]:
    """An export that was uploaded again has left its columns here, and they would clash the next time.

    A field of the user's whose name is `taken` by a column gets the prefix `item_`.
    """

    def cleared(text: str) -> str | None:
        fields = {k: v for k, v in json.loads(text).items() if k not in PROVENANCE and k not in PREDICTION}
        for name in fields.keys() & taken:
            fields[f"item_{name}"] = fields.pop(name)
        return json_text(fields or None)

    names = [*PROVENANCE, *PREDICTION, *taken]
    whole = "".join(filter(None, metadata))
    if any(f'"{name}":' in whole for name in names):
        return [text and cleared(text) for text in metadata]
    return [None if text == "{}" else text for text in metadata]
