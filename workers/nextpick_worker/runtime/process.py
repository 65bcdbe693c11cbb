"""The process that does the work. The supervisor starts it, and writes its orders to standard input."""

import json
import logging
import os
import signal
import sys
import threading
from contextlib import suppress

import torch

from nextpick_server.app import housekeeping
from nextpick_server.core import logs
from nextpick_server.core.db import UNAVAILABLE, Database
from nextpick_server.core.settings import Settings
from nextpick_server.store.workers import CHECK_IN_SECONDS
from nextpick_server.work.queue import Waker
from nextpick_worker.runtime import express, rq_loop
from nextpick_worker.runtime.runner import Runner
from nextpick_worker.runtime.supervisor import BAD_SETUP

log = logging.getLogger("nextpick_worker.runtime.process")

POLL_SECONDS = 0.05


def _device(wanted: str) -> str:
    if wanted == "auto":
        return "cuda:0" if torch.cuda.is_available() else "cpu"
    if wanted != "cpu" and int(wanted.partition(":")[2] or 0) >= torch.cuda.device_count():
        log.error("There is no device %s: torch finds %d CUDA devices.", wanted, torch.cuda.device_count())
        sys.exit(BAD_SETUP)
    return wanted


def _end_with_supervisor() -> None:
    while os.read(sys.stdin.fileno(), 1):
        pass
    os._exit(1)


def main() -> None:
    orders = json.loads(sys.stdin.readline())
    threading.Thread(target=_end_with_supervisor, daemon=True).start()
    settings = Settings(**orders["settings"])
    logs.configure(settings.log_level)
    db, device = Database(settings.resolved_database_url()), _device(orders["device"])
    queues = orders["queues"] or ["default", "cpu" if device == "cpu" else "gpu"]
    runner = Runner(db, settings, orders["id"], device, queues)
    signal.signal(signal.SIGTERM, lambda *_: runner.stopping.set())
    with suppress(*UNAVAILABLE):
        runner.check_in()
    housekeeping.repeat("check-in", CHECK_IN_SECONDS, threading.Event(), runner.check_in)
    express.start(runner)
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
