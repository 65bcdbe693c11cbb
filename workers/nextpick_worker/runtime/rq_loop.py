"""An RQ worker that runs due jobs whenever it is woken.

RQ's forking worker would import torch for every job, lose the cache and be unable to use CUDA, so this one
works in its own process.
"""

import logging
import signal
from types import FrameType
from typing import Any

from redis import RedisError
from rq import SimpleWorker
from rq.serializers import JSONSerializer

from nextpick_server.store.workers import is_gpu
from nextpick_server.work.queue import connect, rq_queue
from nextpick_worker.runtime.runner import Runner

log = logging.getLogger(__name__)

_runner: Runner


def run_due_jobs() -> None:
    """The only RQ job there is."""
    _runner.run_due_jobs()


class _Worker(SimpleWorker):
    max_connection_wait_time = 1.0

    def heartbeat(self, *args: Any, **options: Any) -> None:
        try:
            super().heartbeat(*args, **options)
        except RedisError:
            # RQ comes by here each time it tries to reconnect, so jobs go on while Redis is away.
            _runner.run_due_jobs()
            if _runner.stopping.is_set():
                raise SystemExit(0) from None
            raise

    def request_stop(self, signum: int, frame: FrameType | None) -> None:
        _runner.stopping.set()
        if not _runner.busy:
            raise SystemExit(0)
        self._stop_requested = True


def work(runner: Runner, redis_url: str) -> None:
    global _runner
    _runner = runner
    while not runner.stopping.is_set():
        runner.run_due_jobs()
        if runner.stopping.is_set():
            return
        redis = connect(redis_url)
        try:
            queues = [rq_queue(name, redis) for name in runner.queues]
            if is_gpu(runner.device):
                queues += [rq_queue(name, redis, for_gpus=True) for name in runner.queues]
            _Worker(queues, connection=redis, serializer=JSONSerializer, worker_ttl=30).work(
                logging_level="WARNING"
            )
        except RedisError as error:
            log.warning("Redis cannot be reached: %s", error)
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, lambda *_: runner.stopping.set())
        runner.stopping.wait(1)
