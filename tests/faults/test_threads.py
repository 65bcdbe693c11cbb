"""No background task ends because its work failed."""

import subprocess
import threading

import pytest

from nextpick_server.core import threads
from nextpick_server.work import lifecycle
from nextpick_worker.jobs.handlers import HANDLERS
from nextpick_worker.runtime.supervisor import Supervisor
from tests.support.api import ApiPool, blobs
from tests.support.servers import wait_until


@pytest.mark.parametrize("error", [ValueError, SystemExit])
def test_a_task_outlives_its_failures_and_logs_each_kind_once(caplog, error):
    calls = []

    def work():
        calls.append(None)
        raise error

    threads.repeat("test", work, lambda: len(calls) == 3).join()
    assert len(calls) == 3
    assert [record.exc_info[0] for record in caplog.records if "'test'" in record.message] == [error]


def test_a_heartbeat_that_failed_once_still_stops_its_cancelled_job(start_service, monkeypatch):
    renew, failed, stopped = lifecycle.renew, threading.Event(), threading.Event()

    def fail_once(*arguments):
        if not failed.is_set():
            failed.set()
            raise ValueError
        return renew(*arguments)

    def endless(run):
        try:
            wait_until(run.monitor.tick, "the cancellation", 30)
        finally:
            if run.monitor.cancelled:
                stopped.set()

    monkeypatch.setattr(lifecycle, "renew", fail_once)
    monkeypatch.setitem(HANDLERS, "select", endless)
    with start_service().client() as http:
        pool = ApiPool(http)
        pool.upload(blobs(3))
        job = pool.start_job()
        assert failed.wait(60)
        http.post(f"/jobs/{job['id']}/cancel")
        assert stopped.wait(60)


def test_a_supervisor_that_cannot_start_its_worker_tries_again(start_service, monkeypatch):
    service, tries = start_service(worker=False), []
    supervisor = Supervisor(service.settings, service.db)

    def out_of_memory(*_, **__):
        tries.append(None)
        if len(tries) == 2:
            supervisor.stopping.set()
        raise OSError(12, "Cannot allocate memory")

    monkeypatch.setattr(subprocess, "Popen", out_of_memory)
    supervisor.start().join()
    assert len(tries) == 2
