"""Wakes RQ workers. A wake-up carries nothing, so losing or repeating one does no harm."""

import threading

import sqlalchemy as sa
from redis import Redis, RedisError
from redis.backoff import NoBackoff
from redis.retry import Retry
from rq import Queue
from rq.serializers import JSONSerializer

from nextpick_server.core import threads
from nextpick_server.core.db import Database
from nextpick_server.core.errors import SetupError
from nextpick_server.core.tables import jobs
from nextpick_server.work.fairness import AWAITS_GPU
from nextpick_server.work.lifecycle import DUE

WAKE_UP = "nextpick_worker.runtime.rq_loop.run_due_jobs"
SWEEP_SECONDS = 2
_MOST_WAKE_UPS = 64


def connect(url: str, socket_timeout: float | None = None) -> Redis:
    try:
        return Redis.from_url(
            url, socket_connect_timeout=1, socket_timeout=socket_timeout, retry=Retry(NoBackoff(), 1)
        )
    except ValueError:
        raise SetupError("NEXTPICK_REDIS_URL must look like redis://:PASSWORD@HOST:6379/0.") from None


def rq_queue(name: str, redis: Redis, *, for_gpus: bool = False) -> Queue:
    """GPU workers have wake-ups of their own too. A CPU worker might take the only one, and leave the job."""
    return Queue(f"nextpick-{name}{':gpu' if for_gpus else ''}", connection=redis, serializer=JSONSerializer)


class Waker:
    """Keeps a wake-up in Redis for each due job: at once for a new one, and again if Redis has lost it.

    It has a thread so that no request waits for Redis.
    """

    def __init__(self, db: Database, redis_url: str) -> None:
        self._db, self._redis = db, connect(redis_url, socket_timeout=2)
        self._nudged = threading.Event()
        self._stopping = False
        self.redis_is_up = True
        db.on_job_queued = self._nudged.set

    def start(self) -> None:
        self._nudged.set()
        threads.repeat("waker", self._sweep, self._wait)

    def stop(self) -> None:
        self._stopping = True
        self._nudged.set()

    def _wait(self) -> bool:
        self._nudged.wait(SWEEP_SECONDS)
        self._nudged.clear()
        return self._stopping

    def _sweep(self) -> None:
        try:
            self._redis.ping()
            self._enqueue_missing()
        except RedisError:
            self.redis_is_up = False
            raise
        self.redis_is_up = True

    def _enqueue_missing(self) -> None:
        counts = sa.select(jobs.c.queue, sa.func.count(), sa.func.count().filter(AWAITS_GPU))
        with self._db.read() as conn:
            found = conn.execute(counts.where(DUE).group_by(jobs.c.queue)).all()
        for name, due, heavy in found:
            _top_up(rq_queue(name, self._redis, for_gpus=True), heavy)
            _top_up(rq_queue(name, self._redis), due)


def _top_up(queue: Queue, count: int) -> None:
    for _ in range(min(count, _MOST_WAKE_UPS) - len(queue)):
        # The runner keeps each job's deadline: RQ's cannot fire inside a matrix product.
        queue.enqueue(WAKE_UP, job_timeout=-1, result_ttl=0, failure_ttl=60)
