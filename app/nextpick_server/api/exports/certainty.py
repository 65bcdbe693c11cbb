"""The columns that say who gave a label, who decided it, and how sure it is."""

import json
from collections.abc import Sequence
from functools import cache

import numpy as np
import sqlalchemy as sa
from sqlalchemy import ColumnElement, Connection

from nextpick_server.api.exports.writers import Page
from nextpick_server.api.review.votes import disputed_among
from nextpick_server.core.sql import select_columns
from nextpick_server.core.tables import label_events
from nextpick_server.store import label_history
from nextpick_server.store.consensus import Consensus, Vote
from nextpick_server.store.label_history import CURRENT
from nextpick_server.store.pools import PoolRecord
from nextpick_server.store.reliabilities import Confidences
from nextpick_server.tasks.task import Label

NAMES = ("annotator", "decided_by", "label_confidence", "label_disputed")
_Cells = tuple[str | None, str | None, float | None, bool | None]
_UNLABELLED: _Cells = (None, None, None, None)
_EVENT = label_events.c


def read(
    conn: Connection,
    pool: PoolRecord,
    keys: list[int],
    labels: Sequence[str | None],
    chosen: ColumnElement[bool],
    assessed: Confidences,
) -> Page:
    """`labels` are those of `keys` as JSON, and `chosen` picks at least their events."""
    consensus = Consensus(conn, pool)

    def cells(some: Sequence[Vote], label: Label, is_disputed: bool) -> _Cells:
        deciding = consensus.settling(some) or [vote for vote in some if vote.label == label] or some
        sure = consensus.confidence(some, label)
        return _names(some), _names(deciding), sure and round(sure, 3), is_disputed

    @cache
    def alone(annotator: str | None, final: bool) -> _Cells:
        return cells([Vote(None, annotator, 0, bool(final))], None, False)

    query = sa.select(_EVENT.key, _EVENT.annotator, _EVENT.final).where(chosen, CURRENT)
    voted, *voters = select_columns(conn, query)
    by_key = dict(zip(voted, map(alone, *voters), strict=True))
    if len(by_key) < len(voted):
        distinct, counts = np.unique(voted, return_counts=True)
        label_of = dict(zip(keys, labels, strict=True))
        several = {key: text for key in distinct[counts > 1].tolist() if (text := label_of.get(key))}
        disputed = set(disputed_among(conn, pool, several))
        for key, some in label_history.current_votes(conn, several.keys()).items():
            by_key[key] = cells(some, json.loads(several[key]), key in disputed)
    columns = zip(*(by_key.get(key, _UNLABELLED) for key in keys), strict=True)
    page = dict(zip(NAMES, map(list, columns), strict=True))
    if assessed.label_version:
        _prefer_assessed(conn, page["label_confidence"], np.array(keys), pool, chosen, assessed)
    return page


def _prefer_assessed(
    conn: Connection,
    confidences: list[float | None],
    keys: np.ndarray,
    pool: PoolRecord,
    chosen: ColumnElement[bool],
    assessed: Confidences,
) -> None:
    """They know the model's view too, and hold for an item until its votes change."""
    (changed,) = select_columns(
        conn, sa.select(_EVENT.key).where(chosen, _EVENT.since > assessed.label_version)
    )
    places = np.flatnonzero((keys - pool.first_key < len(assessed.by_row)) & ~np.isin(keys, changed))
    values = assessed.by_row[keys[places] - pool.first_key].astype(np.float64).round(3)
    known = ~np.isnan(values)
    for at, value in zip(places[known].tolist(), values[known].tolist(), strict=True):
        if confidences[at] != 1:
            confidences[at] = value


def _names(some: Sequence[Vote]) -> str | None:
    return "; ".join(dict.fromkeys(vote.annotator for vote in some if vote.annotator)) or None
