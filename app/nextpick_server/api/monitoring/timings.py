"""Percentiles of job times."""

from array import array
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np
import sqlalchemy as sa
from sqlalchemy import Connection

from nextpick.schemas.monitoring import Timing, TimingsQuery
from nextpick_server.api.jobs.service import WITH_POOL, matching
from nextpick_server.core.tables import jobs
from nextpick_server.store.job_totals import durations
from nextpick_server.store.keys import Caller

_PAGE_JOBS = 10_000


def _jobs(conn: Connection, query: TimingsQuery, caller: Caller) -> Iterator[sa.Row[*tuple[Any, ...]]]:
    where = matching(query.model_copy(update={"state": query.state or "succeeded"}), caller)
    columns = jobs.c["seq", "kind", "strategy", "created_at", "started_at", "finished_at", "phases"]
    select = sa.select(*columns).select_from(WITH_POOL).where(*where)
    order, last = (jobs.c.created_at, jobs.c.seq), (0.0, 0)
    while page := conn.execute(
        select.where(sa.tuple_(*order) > last).order_by(*order).limit(_PAGE_JOBS)
    ).all():
        yield from page
        last = page[-1].created_at, page[-1].seq


def summarise(conn: Connection, query: TimingsQuery, caller: Caller) -> list[Timing]:
    groups: dict[tuple[Any, ...], array[float]] = defaultdict(lambda: array("d"))
    for job in _jobs(conn, query, caller):
        period = query.bucket_seconds and job.created_at // query.bucket_seconds * query.bucket_seconds
        for phase, seconds in durations(job).items():
            groups[job.strategy or job.kind, phase, period].append(seconds)
    return [
        Timing(
            strategy=strategy,
            phase=phase,
            period_start=period,
            count=len(times),
            p50_seconds=np.percentile(times, 50),
            p95_seconds=np.percentile(times, 95),
            max_seconds=max(times),
        )
        for (strategy, phase, period), times in sorted(groups.items())
    ]
