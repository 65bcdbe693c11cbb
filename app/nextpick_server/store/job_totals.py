"""Adds each ended job to the running totals behind the metrics."""

from bisect import bisect_left
from typing import Any

import sqlalchemy as sa
from sqlalchemy import Connection

from nextpick_server.core.sql import upsert
from nextpick_server.core.tables import job_totals
from nextpick_server.store.jobs import JobRecord

BUCKETS = (0.01, 0.03, 0.1, 0.3, 1, 3, 10, 30, 100, 300, 1000)
"""Upper bounds in seconds. Their positions are stored, so they cannot change without a migration."""
FINAL_STATES = ("succeeded", "failed", "cancelled")


def durations(job: JobRecord | sa.Row[*tuple[Any, ...]]) -> dict[str, float]:
    """By phase, with the wait and the whole run. Empty for a job that has not both started and ended."""
    if job.started_at is None or job.finished_at is None:
        return {}
    queued, run = job.started_at - job.created_at, job.finished_at - job.started_at
    return {"queued": max(0, queued), "run": max(0, run), **(job.phases or {})}


def add(conn: Connection, job: JobRecord) -> None:
    measures = {job.state: 0.0} | (durations(job) if job.state == "succeeded" else {})
    insert = upsert(conn, job_totals).values(pool_id=job.pool_id, strategy=job.strategy or job.kind, count=1)
    sums = {"count": job_totals.c["count"] + 1, "seconds": job_totals.c.seconds + insert.excluded.seconds}
    conn.execute(
        insert.on_conflict_do_update(index_elements=list(job_totals.primary_key), set_=sums),
        [
            {"measure": name, "bucket": bisect_left(BUCKETS, time), "seconds": time}
            for name, time in measures.items()
        ],
    )
