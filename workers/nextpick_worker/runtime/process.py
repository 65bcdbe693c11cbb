"""The process that does the work. The supervisor starts it, and writes its orders to standard input."""

import gc
import json
import logging
import os
import signal
import sys
import threading
from contextlib import suppress
from functools import partial
from pathlib import Path

from nextpick_server.core import logs, threads
from nextpick_server.core.db import UNAVAILABLE, Database
from nextpick_server.core.errors import SetupError
from nextpick_server.core.settings import Settings
from nextpick_server.store.workers import CHECK_IN_SECONDS, is_gpu
from nextpick_server.work.queue import Waker
from nextpick_worker.runtime.supervisor import BAD_SETUP

log = logging.getLogger("nextpick_worker.runtime.process")

POLL_SECONDS = 0.05


def _end_with_supervisor() -> None:
    # On Windows, loading a library hangs while another thread waits on standard input.
    pipe = os.dup(0)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)

    def end_once_closed() -> None:
        if not os.read(pipe, 1):
            os._exit(1)

    threads.repeat("watch on the supervisor", end_once_closed, partial(threading.Event().wait, POLL_SECONDS))


def main() -> None:
    orders = json.loads(sys.stdin.readline())
    _end_with_supervisor()
    # What the imports make lives to the end. Collections would go through it again and again.
    gc.disable()
    from nextpick_worker.models import devices
    from nextpick_worker.runtime import live_embedding, rq_loop
    from nextpick_worker.runtime.runner import Runner

    gc.freeze()
    gc.enable()
    settings = Settings(**orders["settings"])
    logs.configure(settings.log_level)
    try:
        device = devices.choose(orders["device"])
    except SetupError as error:
        log.error("%s", error)
        sys.exit(BAD_SETUP)
    db = Database(settings.resolved_database_url(), settings.database_silence_seconds)
    queues = orders["queues"] or ["default", "gpu" if is_gpu(device) else "cpu"]
    runner = Runner(db, settings, orders["id"], device, queues)
    runner.on_device_lost = lambda: os._exit(1)
    signal.signal(signal.SIGTERM, lambda *_: runner.stopping.set())
    with suppress(*UNAVAILABLE):
        runner.check_in()
    threads.repeat("check-in", runner.check_in, partial(threading.Event().wait, CHECK_IN_SECONDS))
    live_embedding.start(runner, Path(orders["spare_folder"]))
    fields = {"worker": runner.id, "pid": os.getpid(), "device": device, "queues": queues}
    log.info("The worker is ready.", extra={"fields": fields})
    if settings.redis_url is None:
        while not runner.stopping.wait(POLL_SECONDS):
            runner.run_due_jobs()
    else:
        Waker(db, settings.redis_url.get_secret_value()).start()
        rq_loop.work(runner, settings.redis_url.get_secret_value())


if __name__ == "__main__":
    main()
