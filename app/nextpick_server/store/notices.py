"""What keeps a pool from working as it should."""

import json
import time
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from functools import cache, lru_cache
from typing import Any

import sqlalchemy as sa
from sqlalchemy import Connection

from nextpick.schemas.notices import Notice
from nextpick_server.core.sql import one_of
from nextpick_server.core.tables import embedding_runs, jobs, layers, offers, pools, reliabilities, workers
from nextpick_server.store.embedding_runs import partial_notice
from nextpick_server.store.jobs import ACTIVE, ranks
from nextpick_server.store.pools import PoolRecord
from nextpick_server.store.workers import SILENT

STAND_IN = "the built-in head stands in"
"""How a ranking's warning says that the caller's outputs were set aside."""
REUSE_SECONDS = 2
FOR_LEADS = "unreliable_annotator"
"""The code of the notice that annotators are not shown."""


def of_pools(conn: Connection, some: Sequence[PoolRecord]) -> defaultdict[int, list[Notice]]:
    """The notices by pool id. All that they rest on is read in one statement."""
    facts: dict[str, list[Any]] = defaultdict(list)
    values = {
        "ids": [pool.id for pool in some],
        "with_experts": [pool.id for pool in some if pool.settings.experts],
        "live": [pool.live_job for pool in some if pool.live_job is not None],
    }
    for row in conn.execute(_facts(), values):
        facts[row.fact].append(row)
    served = {queue for worker in facts["worker"] for queue in json.loads(worker.text)}
    found: defaultdict[int, list[Notice]] = defaultdict(list)
    for _, pool_id, job, queue in facts["waiting"]:
        if queue not in served:
            message = f"No worker serves the queue {queue!r}. Jobs wait until “nextpick worker” does."
            found[pool_id].append(Notice(code="no_worker", message=message, job=job))
    for _, pool_id, _, error in facts["embedding"]:
        message = f"Embedding failed, so items without a vector are left out or drawn at random. {error}"
        found[pool_id].append(Notice(code="embedding_failed", message=message))
    for _, pool_id, done, total in facts["partial"]:
        message = partial_notice(int(done), int(total))
        found[pool_id].append(Notice(code="partly_embedded", message=message))
    for _, pool_id, _, meta in facts["space"]:
        found[pool_id] += _of_space(json.loads(meta))
    for _, pool_id, job, error in facts["failed"]:
        found[pool_id].append(Notice(code="job_failed", message=f"The last ranking failed. {error}", job=job))
    for _, pool_id, job, warnings in facts["live"]:
        for warning in json.loads(warnings or "[]"):
            if STAND_IN in warning:
                message = f"{warning} Picks and predictions are not your model's until you send new ones."
                found[pool_id].append(Notice(code="stand_in", message=message, job=job))
    for _, pool_id, rate, name in facts["unreliable"]:
        whose = f"The labels of {name!r}" if name else "The labels that name no annotator"
        message = (
            f"{whose} are wrong far more often than the others', about {float(rate):.0%} of the time. "
            "Look at their mistakes on the team page or with “nextpick annotators”."
        )
        found[pool_id].append(Notice(code=FOR_LEADS, message=message))
    for _, pool_id, _, _ in facts["experts"]:
        message = (
            "Every item in the queue is for the pool's experts. The others wait until one of them answers."
        )
        found[pool_id].append(Notice(code="waiting_for_experts", message=message))
    return found


def _of_space(meta: dict[str, Any]) -> Iterator[Notice]:
    if warning := meta.get("warning"):
        yield Notice(code="unread_texts", message=warning)
    if meta.get("cut") and (limit := meta["embedder"]["max_tokens"]):
        message = f"Some texts are longer than {limit:,} tokens. The model does not read what follows."
        yield Notice(code="overlong_texts", message=message)
    elif meta.get("cut"):
        message = (
            "The model reads only the start of this pool's long texts. Renew the pool's embedding to have "
            "them read whole. The labels stay, and models and a certificate have to be made again."
        )
        yield Notice(code="cut_texts", message=message)


def of_pool(conn: Connection, pool: PoolRecord) -> list[Notice]:
    return of_pools(conn, [pool])[pool.id]


def for_poll(conn: Connection, pool: PoolRecord, reason: str | None) -> list[Notice]:
    """Polls of an unchanged pool share one look for `REUSE_SECONDS`, so that a crowd adds no statements."""
    state = (pool.id, pool.created_at, pool.version, pool.settings_version, pool.live_job, reason)
    shared = _slot((*state, time.monotonic() // REUSE_SECONDS))
    if not shared:
        # Whoever gets an item is not waiting.
        hidden = (FOR_LEADS,) if reason else (FOR_LEADS, "waiting_for_experts")
        shared.append([notice for notice in of_pool(conn, pool) if notice.code not in hidden])
    return shared[0]


@lru_cache(4096)
def _slot(key: Hashable) -> list[list[Notice]]:
    """A cached list, empty until the first poll with this key has put its notices there."""
    return []


@cache
def _facts() -> sa.Executable:
    def fact(name: str, pool_id: Any, job: Any, text: Any) -> sa.Select[Any, Any, Any, Any]:
        return sa.select(
            sa.literal_column(f"'{name}'").label("fact"),
            sa.cast(pool_id, sa.Integer).label("pool_id"),
            sa.cast(job, sa.Text).label("job"),
            sa.cast(text, sa.Text).label("text"),
        )

    job, run, rate, other = jobs.c, embedding_runs.c, reliabilities.c, jobs.alias("other").c
    last_ranking = (
        sa.select(other.seq)
        .where(other.pool_id == pools.c.id, ranks(other.kind), other.state.in_(("succeeded", "failed")))
        .order_by(other.seq.desc())
        .limit(1)
        .scalar_subquery()
    )
    last_rankings = sa.select(last_ranking).select_from(pools).where(one_of(pools.c.id, "ids"))
    return sa.union_all(
        fact("unreliable", rate.pool_id, rate.value, rate.annotator).where(
            one_of(rate.pool_id, "ids"), rate.far_worse
        ),
        fact("experts", offers.c.pool_id, sa.null(), sa.null())
        .where(one_of(offers.c.pool_id, "with_experts"))
        .group_by(offers.c.pool_id)
        .having(sa.func.count().filter(~offers.c.experts_only) == 0),
        fact("worker", sa.null(), sa.null(), workers.c.queues).where(~SILENT),
        fact("waiting", job.pool_id, sa.func.min(job.id), job.queue)
        .where(job.state.in_(ACTIVE), one_of(job.pool_id, "ids"))
        .group_by(job.pool_id, job.queue),
        fact("embedding", run.pool_id, sa.null(), run.error).where(
            one_of(run.pool_id, "ids"), run.step == "failed"
        ),
        fact("partial", run.pool_id, run.done, run.total).where(
            one_of(run.pool_id, "ids"), run.purpose == "partial", run.step == "fill"
        ),
        fact("space", layers.c.pool_id, sa.null(), layers.c.meta).where(
            one_of(layers.c.pool_id, "ids"),
            layers.c.kind == "embedding",
            layers.c.since.is_not(None),
            layers.c.until.is_(None),
        ),
        fact("failed", job.pool_id, job.id, job.error).where(
            job.seq.in_(last_rankings), job.state == "failed"
        ),
        fact("live", job.pool_id, job.id, job.warnings).where(one_of(job.seq, "live")),
    )
