"""Prometheus metrics. All but those of HTTP and predictions come from the database, which processes share."""

import heapq
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import accumulate

import sqlalchemy as sa
from prometheus_client import Metric, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily
from prometheus_client.registry import Collector
from sqlalchemy import Connection

from nextpick_server.api.webhooks.service import WITH_PENDING
from nextpick_server.core.sql import Now, among
from nextpick_server.core.tables import job_totals, jobs, live_models, pools
from nextpick_server.store import pools as pool_store
from nextpick_server.store import ranking, workers
from nextpick_server.store.job_totals import BUCKETS, FINAL_STATES
from nextpick_server.store.jobs import ACTIVE, UNPRUNED
from nextpick_server.store.keys import Caller
from nextpick_server.store.pools import PoolRecord
from nextpick_server.web.process_metrics import PROCESS_METRICS, PredictionCounts
from nextpick_server.work.queue import Waker

TIMED_POOLS = 100
"""A pool's histograms are nine tenths of its lines, and those of an idle pool do not move."""


class _Collected(Collector):
    def __init__(self, metrics: Iterable[Metric]) -> None:
        self._metrics = metrics

    def collect(self) -> Iterable[Metric]:
        return self._metrics


def render(conn: Connection, caller: Caller, waker: Waker | None, predicted: PredictionCounts) -> bytes:
    rows = conn.execute(sa.select(pools).where(pools.c.name.is_not(None)))
    visible = {row.id: pool_store.from_row(row._mapping) for row in rows if caller.may_see(row.name)}
    metrics = [
        *_of_pools(conn, visible),
        *_of_active_jobs(conn, visible),
        *_of_ended_jobs(conn, visible),
        *_of_webhooks(conn, visible),
        *_of_models(conn, visible, predicted),
    ]
    metrics.append(GaugeMetricFamily("nextpick_workers", "Live workers.", value=len(workers.live(conn))))
    if waker is not None:
        metrics.append(GaugeMetricFamily("nextpick_redis_up", "1 if Redis answers.", waker.redis_is_up))
    if caller.pools is None:
        metrics += PROCESS_METRICS.collect()
    return generate_latest(_Collected(metrics))


def _of_pools(conn: Connection, visible: dict[int, PoolRecord]) -> Iterator[Metric]:
    items = GaugeMetricFamily("nextpick_pool_items", "Items, by where they stand.", labels=("pool", "state"))
    depth = GaugeMetricFamily("nextpick_ranking_depth", "Ranked items that nobody holds.", labels=("pool",))
    events = CounterMetricFamily(
        "nextpick_label_events", "Labels, corrections and retractions.", labels=("pool",)
    )
    for pool_id, offered in ranking.tallies(conn, visible).items():
        pool = visible[pool_id]
        counts = {"all": pool.item_count, "labelled": pool.labelled_count, "remaining": pool.remaining}
        for state, count in (counts | {"leased": offered.leased}).items():
            items.add_metric((pool.name, state), count)
        depth.add_metric((pool.name,), offered.fresh)
        events.add_metric((pool.name,), pool.label_version)
    yield from (items, depth, events)


def _of_active_jobs(conn: Connection, visible: dict[int, PoolRecord]) -> Iterator[Metric]:
    labels = ("pool", "state")
    count = GaugeMetricFamily("nextpick_active_jobs", "Jobs that are queued or running.", labels=labels)
    age = GaugeMetricFamily("nextpick_oldest_job_age_seconds", "Age of the oldest of them.", labels=labels)
    group = (jobs.c.pool_id, jobs.c.state)
    query = sa.select(*group, sa.func.count(), Now() - sa.func.min(jobs.c.created_at)).where(
        jobs.c.state.in_(ACTIVE), jobs.c.parent.is_(None)
    )
    found = {(pool_id, state): rest for pool_id, state, *rest in conn.execute(query.group_by(*group))}
    for pool in visible.values():
        for state in ACTIVE:
            number, seconds = found.get((pool.id, state), (0, 0))
            count.add_metric((pool.name, state), number)
            age.add_metric((pool.name, state), seconds)
    yield from (count, age)


def _latest_active(conn: Connection, visible: dict[int, PoolRecord]) -> list[int]:
    newest = sa.select(jobs.c.pool_id, sa.func.max(jobs.c.seq)).where(UNPRUNED).group_by(jobs.c.pool_id)
    last_job = dict(conn.execute(newest).all())
    return heapq.nlargest(TIMED_POOLS, visible, key=lambda pool_id: last_job.get(pool_id, 0))


def _of_ended_jobs(conn: Connection, visible: dict[int, PoolRecord]) -> Iterator[Metric]:
    ended = CounterMetricFamily(
        "nextpick_jobs", "Jobs that have ended.", labels=("pool", "strategy", "state")
    )
    times = HistogramMetricFamily(
        "nextpick_job_seconds",
        "Time of succeeded jobs by phase. `run` is all phases, and `queued` the wait before.",
        labels=("pool", "strategy", "phase"),
    )
    counts: dict[tuple[str, ...], list[int]] = defaultdict(lambda: [0] * (len(BUCKETS) + 1))
    sums: dict[tuple[str, ...], float] = defaultdict(float)
    total = job_totals.c
    shown = total.measure.in_(FINAL_STATES) | among(total.pool_id, _latest_active(conn, visible))
    for pool_id, *rest, bucket, count, seconds in conn.execute(sa.select(job_totals).where(shown)):
        if pool_id in visible:
            labels = visible[pool_id].name, *rest
            counts[labels][bucket] = count
            sums[labels] += seconds
    bounds = [*(str(float(bound)) for bound in BUCKETS), "+Inf"]
    for labels, by_bucket in counts.items():
        if labels[2] in FINAL_STATES:
            ended.add_metric(labels, sum(by_bucket))
        else:
            times.add_metric(labels, list(zip(bounds, accumulate(by_bucket), strict=True)), sums[labels])
    yield from (ended, times)


def _of_models(
    conn: Connection, visible: dict[int, PoolRecord], counts: PredictionCounts
) -> Iterator[Metric]:
    live = GaugeMetricFamily("nextpick_live_model", "The version that answers.", labels=("pool",))
    answers = CounterMetricFamily("nextpick_predictions", "Items answered here.", labels=("pool", "class"))
    abstentions = CounterMetricFamily("nextpick_abstentions", "Items not answered here.", labels=("pool",))
    for row in conn.execute(sa.select(live_models)):
        if pool := visible.get(row.pool_id):
            live.add_metric((pool.name,), row.version)
    for pool_id, own in counts.by_pool().items():
        if pool := visible.get(pool_id):
            abstentions.add_metric((pool.name,), own[None])
            # Only the present classes, since an erasure may have taken a name away.
            for name in filter(own.__contains__, ["", *pool.classes]):
                answers.add_metric((pool.name, name), own[name])
    yield from (live, answers, abstentions)


def _of_webhooks(conn: Connection, visible: dict[int, PoolRecord]) -> Iterator[Metric]:
    pending = GaugeMetricFamily("nextpick_webhook_pending", "Messages not yet delivered.", labels=("pool",))
    settled = CounterMetricFamily(
        "nextpick_webhook_messages", "Messages delivered or abandoned.", labels=("pool", "result")
    )
    for row in conn.execute(WITH_PENDING):
        if pool := visible.get(row.pool_id):
            pending.add_metric((pool.name,), row.pending)
            for result in ("delivered", "abandoned"):
                settled.add_metric((pool.name, result), getattr(row, result))
    yield from (pending, settled)
