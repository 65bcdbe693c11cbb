"""Faults that are too rare, or too slow, for the runs."""

import socket
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

import numpy as np
import pytest
import sqlalchemy as sa

from nextpick.schemas.pools import PoolIn
from nextpick_engine.monitor import Monitor
from nextpick_server.api.pools import service as pools
from nextpick_server.core import lock_reaper, schema
from nextpick_server.core.db import UNAVAILABLE, Database
from nextpick_server.core.settings import Settings
from nextpick_server.core.sql import bulk_insert
from nextpick_server.core.tables import jobs, skips
from nextpick_server.store import pools as pool_store
from nextpick_server.store.layers import Chunk, Layer
from nextpick_server.work.rankings import SELECT
from nextpick_worker.data import cache
from nextpick_worker.jobs.handlers import HANDLERS
from nextpick_worker.runtime import heartbeat
from nextpick_worker.runtime.runner import Runner
from tests.faults.rig import Rig
from tests.support.api import ApiPool, npz, ok
from tests.support.servers import wait_until


def test_a_job_that_kills_its_worker_fails_after_three_tries_with_the_reason(tmp_path):
    with (
        Rig(tmp_path / "rig", "embedded", isolated=False, lease_seconds=60) as rig,
        rig.service.client() as http,
    ):
        pool = ApiPool(http)
        points = np.random.default_rng(0).normal(size=(100_000, 4))
        ok(pool.post("/snapshots", **npz(ids=np.arange(len(points)), embeddings=points)))
        live = pool.picks(strategy="random", batch_size=3)
        job = pool.start_job(strategy="dw-mala", params={"samples": 200_000})

        def holder():
            seen = ok(http.get(f"/jobs/{job['id']}"))
            return (seen["state"], seen["attempt"]) == ("running", attempt) and rig.workers().get(
                seen["worker"]
            )

        for attempt in (1, 2, 3):  # noqa: B007
            # As the kernel does to a process that runs out of memory.
            wait_until(holder, "the job to run").process.kill()
        job = pool.finish(job)
        assert (job["state"], job["attempt"]) == ("failed", 3)
        assert "3 tries" in job["error"]
        assert "killed by signal 9" in job["error"]
        assert pool.take(limit=3) == live


def _with_pool(url):
    db = Database(url)
    schema.migrate(db)
    with db.write() as conn:
        pools.put(conn, "p", PoolIn())
    return closing(db)


@pytest.fixture
def run_job(tmp_path, monkeypatch):
    """Runs a job whose work is `handler(run, runner)` until it ends or the worker stops. Gives its row."""

    def run(handler):
        with _with_pool(f"sqlite:///{tmp_path}/db") as db:
            with db.write() as conn:
                SELECT.enqueue(conn, pool_store.get(conn, "p", lock=True))
            runner = Runner(db, Settings(data_dir=tmp_path), "worker", "cpu", ["default"])
            monkeypatch.setattr(runner.stopping, "wait", lambda _: runner.stopping.is_set())
            monkeypatch.setitem(HANDLERS, "select", lambda run: handler(run, runner))
            for _ in range(20):
                runner.run_due_jobs()
            with db.read() as conn:
                return conn.execute(sa.select(jobs)).one()

    return run


def test_a_job_too_long_for_the_drain_is_handed_back_and_loses_no_try(run_job, monkeypatch):
    def endless(run, runner):
        runner.stopping.set()
        while True:
            run.monitor.tick()
            time.sleep(0.01)

    monkeypatch.setattr(heartbeat, "DRAIN_SECONDS", 0)
    job = run_job(endless)
    assert (job.state, job.attempt, job.failures) == ("queued", 1, 0)


def test_a_job_that_always_meets_a_database_error_does_not_run_for_ever(run_job):
    def unlucky(run, runner):
        raise sqlite3.OperationalError("database or disk is full")

    job = run_job(unlucky)
    assert (job.state, job.attempt) == ("failed", 12)
    assert "disk is full" in job.error


def test_a_process_that_stalls_in_a_copy_loses_its_lock_but_only_when_others_wait(postgres):
    def lock():
        with db.write() as conn:
            return pool_store.get(conn, "p", lock=True).name

    def rows():
        yield 1, "someone", 0.0, None
        lock_reaper.end_stalled(db, seconds=0)
        waiter = threads.submit(lock)
        lock_reaper.end_stalled(db, seconds=600)
        time.sleep(0.3)
        assert not waiter.done()
        wait_until(lambda: lock_reaper.end_stalled(db, seconds=0) or waiter.done(), "the lock", 30)
        assert waiter.result() == "p"

    def stall():
        with db.write() as conn:
            pool_store.get(conn, "p", lock=True)
            bulk_insert(conn, skips, skips.c.keys(), rows())

    with (
        _with_pool(postgres.new_database()) as db,
        ThreadPoolExecutor() as threads,
        pytest.raises(UNAVAILABLE),
    ):
        stall()


def test_requests_behind_a_silent_database_do_not_each_wait_for_it(monkeypatch):
    monkeypatch.setattr("nextpick_server.core.postgres._RECONNECT_SECONDS", 60)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        db = Database(f"postgresql://nextpick@127.0.0.1:{silent.getsockname()[1]}/db")
        for _ in range(5):
            with pytest.raises(UNAVAILABLE, match="timeout"), db.read():
                pass
        silent.setblocking(False)
        attempts = 0
        with suppress(BlockingIOError):
            while True:
                silent.accept()[0].close()
                attempts += 1
    assert attempts == 1


@pytest.mark.parametrize("row", [0, 501, 999])
def test_one_wrong_number_in_a_big_cached_copy_is_found_within_a_round_of_checks(row, tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "_CHECKED_BYTES", 10_000)
    monkeypatch.setattr(cache, "_CHECK_BLOCK_BYTES", 5_000)
    copy = cache.LayerCopy(Layer(1, "embedding", "uid", {"shape": [8]}), tmp_path)
    copy.make_room(1000)
    copy.apply(Chunk(np.arange(1000), np.random.default_rng(0).random((1000, 8), np.float32)), 1)
    assert all(copy.is_intact(Monitor()) for _ in range(4))
    copy.dense(1000)[row, 3] += 1e-3
    assert [copy.is_intact(Monitor()) for _ in range(4)].count(False) == 1
