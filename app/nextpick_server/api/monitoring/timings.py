"""Percentiles of job times."""

from collections import defaultdict

import numpy as np
import sqlalchemy as sa
from sqlalchemy import Connection

from nextpick.schemas.monitoring import Timing, TimingsQuery
from nextpick_server.api.jobs.service import WITH_POOL, matching
from nextpick_server.core.tables import jobs
from nextpick_server.store.job_totals import durations
from nextpick_server.store.keys import Caller

_NEWEST_JOBS = 50_000


def summarise(conn: Connection, query: TimingsQuery, caller: Caller) -> list[Timing]:
    where = matching(query.model_copy(update={"state": query.state or "succeeded"}), caller)
    columns = jobs.c["kind", "strategy", "created_at", "started_at", "finished_at", "phases"]
    select = (
        sa.select(*columns)
        .select_from(WITH_POOL)
        .where(*where)
        .order_by(jobs.c.seq.desc())
        .limit(_NEWEST_JOBS)
    )
    groups = defaultdict(list)
    for job in conn.execute(select):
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
