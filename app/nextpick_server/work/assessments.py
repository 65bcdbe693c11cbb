"""Keeps the estimates of annotators' error rates up to date, and lets them decide contested labels."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
import sqlalchemy as sa
from numpy.typing import NDArray
from sqlalchemy import Connection

from nextpick.schemas.reports import Estimate
from nextpick_engine.labels.assessment import FEWEST_LABELS
from nextpick_engine.labels.votes import FAR_WORSE
from nextpick_server.core.errors import Conflict
from nextpick_server.core.sql import exists, slices
from nextpick_server.core.tables import item_states, label_events
from nextpick_server.store import item_states as states
from nextpick_server.store import jobs as job_store
from nextpick_server.store import label_history, label_writer, machine_labels, reliabilities
from nextpick_server.store.consensus import Consensus
from nextpick_server.store.pools import PoolRecord
from nextpick_server.store.reliabilities import Confidences, Reliability
from nextpick_server.tasks.task import Label
from nextpick_server.work import views
from nextpick_server.work.kinds import KINDS

TOLERATED_GROWTH = 0.02
FIRST_UNASKED, GROWTH = 200, 1.5
"""An assessment starts unasked at this many labels, and whenever they have grown by this factor."""
_LATEST_EVENTS = 10_000


def _obstacle(conn: Connection, pool: PoolRecord) -> Conflict | None:
    """Votes can be held against each other even without vectors."""
    if pool.task.chooses_classes and pool.label_version >= FEWEST_LABELS:
        return None
    return Conflict("unsupported_task", "Error rates need labels that are classes.")


KIND = views.Kind("review", _obstacle)


def is_wanted(conn: Connection, pool: PoolRecord, *, only_if_contested: bool = False) -> bool:
    """Whether labels have come that could change what a reader is shown.

    A few more leave the error rates as they were, but any of them can be a tie for the model to break.
    """
    assessed = reliabilities.assessed_version(conn, pool)
    if KIND.obstacle(conn, pool) is not None or pool.label_version == assessed:
        return False
    if not only_if_contested:
        return pool.label_version > assessed * (1 + TOLERATED_GROWTH)
    event, state = label_events.c, item_states.c
    contested = sa.exists().where(state.key == event.key, state.votes > 1)
    return may_relabel(conn, pool) and exists(
        conn, event.pool_id == pool.id, event.since > assessed, contested
    )


def consider(conn: Connection, pool: PoolRecord, label_version: int) -> None:
    """After a team's labels have brought the pool on from `label_version`. Needs the pool's lock."""
    if _stage(pool.label_version) == _stage(label_version) or not pool.settings.auto_select:
        return
    if pool.settings.goal is not None or not is_wanted(conn, pool):
        return
    event = label_events.c
    names = sa.select(sa.func.count(event.annotator.distinct())).where(
        event.pool_id == pool.id, event.since > pool.label_version - _LATEST_EVENTS
    )
    if conn.execute(names).scalar_one() > 1 and not job_store.is_under_way(conn, pool.id, KIND.name):
        KINDS[KIND.name].enqueue(conn, pool, trigger="auto", seed=pool.settings.seed)


def _stage(label_version: int) -> int:
    """How often the labels have grown by `GROWTH` since `FIRST_UNASKED`."""
    return -1 if label_version < FIRST_UNASKED else int(math.log(label_version / FIRST_UNASKED, GROWTH))


def is_far_worse(name: str, rates: Mapping[str, Estimate], labels: Mapping[str, int]) -> bool:
    """The others' mean has to lie below the annotator's interval, too."""
    others = [other for other in rates if other != name]
    if not others:
        return False
    usual = np.average([rates[other].value for other in others], weights=[labels[other] for other in others])
    value, low = rates[name].value, rates[name].low
    return bool(low > usual and value >= max(2 * usual, usual + FAR_WORSE))


def publish(
    conn: Connection,
    pool: PoolRecord,
    seen: PoolRecord,
    annotators: Sequence[Reliability],
    confidences: NDArray[np.float16],
    best_labels: Mapping[int, Label],
    *,
    relabel: bool,
) -> None:
    """`pool` is locked, and `seen` is as the job saw it. `best_labels` has the items whose votes differ."""
    if seen.label_version < reliabilities.assessed_version(conn, pool):
        return
    reliabilities.save(conn, pool, annotators)
    consensus, new = Consensus(conn, pool), {}
    for keys in slices(
        sorted(best_labels.keys() - label_history.changed_since(conn, pool, seen.label_version))
    ):
        known = states.load(conn, keys)
        differing = [key for key, state in known.items() if state.label != best_labels[key]]
        for key, some in label_history.current_votes(conn, differing).items():
            if relabel and best_labels[key] in (vote.label for vote in consensus.counted(some)):
                new[key] = best_labels[key]
            else:
                confidences[key - pool.first_key] = np.nan
    label_writer.relabel(conn, pool, new)
    reliabilities.save_confidences(conn, pool, Confidences(seen.label_version, confidences))


def may_relabel(conn: Connection, pool: PoolRecord) -> bool:
    """Whether a review may change items' labels. Not where a verdict or a certificate rests on them."""
    return (
        pool.task.label == "class" and pool.settings.goal is None and not machine_labels.current(conn, pool)
    )
