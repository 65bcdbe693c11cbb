"""Why a poll gets no item."""

from collections.abc import Iterable

import sqlalchemy as sa
from sqlalchemy import Connection

from nextpick.schemas.queries import NextItems, Reason
from nextpick_server.core.tables import offers
from nextpick_server.store import embedding_runs as embedding_store
from nextpick_server.store import goals as goal_store
from nextpick_server.store import jobs as job_store
from nextpick_server.store import notices, ranking
from nextpick_server.store.leasing import OPEN_TO_ANNOTATOR
from nextpick_server.store.pools import PoolRecord
from nextpick_server.work import auto_select

RETRY_SECONDS: dict[Reason, float] = {
    "computing": 1,
    "all_leased": 5,
    "needs_job": 10,
    "failed": auto_select.RETRY_SECONDS,
    "exhausted": 60,
}

_ANY_OFFER = sa.select(offers.c.key).where(offers.c.pool_id == sa.bindparam("pool_id")).limit(1)
_OPEN_TO_ALL = _ANY_OFFER.where(~offers.c.voted, ~offers.c.skipped)
_OPEN_TO_ONE = _ANY_OFFER.where(OPEN_TO_ANNOTATOR)


def empty(conn: Connection, pool: PoolRecord, reason: Reason) -> NextItems:
    found = notices.for_poll(conn, pool, reason)
    return NextItems(data=[], reason=reason, retry_after_seconds=RETRY_SECONDS[reason], notices=found)


def explain(
    conn: Connection, pool: PoolRecord, annotators: Iterable[str | None]
) -> dict[str | None, NextItems]:
    def exists(query: sa.Executable, **values: str | None) -> bool:
        return conn.execute(query, {"pool_id": pool.id, **values}).first() is not None

    if ending := goal_store.ending(conn, pool):
        ended = empty(conn, pool, "exhausted").model_copy(update={"goal_reached": ending == "reached"})
        return dict.fromkeys(annotators, ended)
    if not job_store.is_ranking(conn, pool) and auto_select.waits_for_others(conn, pool):
        return dict.fromkeys(annotators, empty(conn, pool, "all_leased"))
    reason = _why_no_ranking(conn, pool)
    if reason or not exists(_ANY_OFFER):
        return dict.fromkeys(annotators, empty(conn, pool, reason or "exhausted"))
    open_to_all = exists(_OPEN_TO_ALL)
    will_get = {name: open_to_all or exists(_OPEN_TO_ONE, annotator=name) for name in annotators}
    return {name: empty(conn, pool, "all_leased" if will else "exhausted") for name, will in will_get.items()}


def _why_no_ranking(conn: Connection, pool: PoolRecord) -> Reason | None:
    """None if another job would bring nothing more to offer."""
    has_goal = pool.settings.goal is not None and pool.item_count > 0
    if not has_goal and pool.remaining <= ranking.tally(conn, pool).offered:
        return None
    if job_store.is_ranking(conn, pool) or embedding_store.is_running(conn, pool):
        return "computing"
    if (last := job_store.latest_ranking(conn, pool.id)) is None:
        return "needs_job"
    if last.state == "failed":
        return "failed"
    if has_goal:
        # The goal's last step has seen the pool as it is, and waits for the items on offer.
        is_idle = not last.result_count and goal_store.is_current(conn, pool, goal_store.get(conn, pool))
    else:
        is_idle = auto_select.found_nothing(pool, last)
    return None if is_idle else "needs_job"
