"""Heavy jobs go to a GPU worker, unless that would keep them waiting."""

import os
import signal
from contextlib import closing

import numpy as np
import pytest

from nextpick_server.core.db import Database
from nextpick_server.core.tables import jobs, workers
from nextpick_server.store import jobs as job_store
from nextpick_server.store import pools as pool_store
from nextpick_server.store import workers as worker_store
from nextpick_server.store.workers import GPU_WAIT_SECONDS
from nextpick_server.work import lifecycle
from nextpick_server.work.job_kind import LARGE_POOL_ROWS, Inputs, Part
from nextpick_server.work.queue import connect, rq_queue
from tests.support.api import ApiPool, blobs, npz, ok
from tests.support.deployment import Deployment
from tests.support.in_process import InProcess
from tests.support.servers import wait_until


def large(http, **settings):
    pool, points = ApiPool(http, **settings), np.random.default_rng(0).random((LARGE_POOL_ROWS, 2), "f")
    ok(pool.post("/snapshots", **npz(ids=np.arange(len(points)).astype(str), embeddings=points)))
    return pool


def change(db, statement):
    with db.write() as conn:
        conn.execute(statement)


def pass_time(db, seconds=GPU_WAIT_SECONDS):
    moments = (jobs.c.created_at, jobs.c.started_at, jobs.c.gpu_until)
    change(db, jobs.update().values({moment: moment - seconds for moment in moments}))


class Team:
    """A CPU worker and a GPU worker that only claim jobs."""

    def __init__(self, service, http):
        self.db, self.http = service.db, http
        with self.db.write() as conn:
            worker_store.check_in(conn, "cpu", "cpu", ["default", "cpu"])
            worker_store.check_in(conn, "gpu", "cuda:0", ["default", "gpu"])

    def claim(self, worker):
        return lifecycle.claim(self.db, worker, ["default", worker], 600)

    def heavy(self, **settings):
        pool = ApiPool(self.http, task="tokens", **settings)
        pool.upload(blobs(3))
        return pool, pool.start_job()["id"]


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    with InProcess(tmp_path_factory.mktemp("routing"), worker=False) as running:
        yield running


@pytest.fixture
def team(service, http):
    change(service.db, jobs.delete())
    return Team(service, http)


def test_a_cpu_worker_takes_the_light_jobs_and_those_that_no_gpu_serves(team):
    small = ApiPool(team.http)
    small.upload(blobs(3))
    heavy = {large(team.http).start_job()["id"], team.heavy()[1]}
    others = {small.start_job()["id"], team.heavy(queue="cpu")[1]}
    tuning = ApiPool(team.http, goal={"kind": "model"})
    tuning.upload(blobs(3))
    heavy.add(tuning.start_job()["id"])
    assert {job.id for job in iter(lambda: team.claim("cpu"), None)} == others
    assert {job.id for job in iter(lambda: team.claim("gpu"), None)} == heavy


@pytest.mark.parametrize("trouble", ["dead", "silent", "busy", "stuck"])
def test_a_cpu_worker_takes_over_from_a_gpu_worker_in_trouble(team, trouble):
    team.heavy()
    running = team.claim("gpu")
    if trouble == "busy":
        pass_time(team.db)
    else:
        lifecycle.fail(team.db, running, "", {})
    _, job = team.heavy()
    if trouble != "busy":
        assert team.claim("cpu") is None
    if trouble == "dead":
        lifecycle.worker_died(team.db, "gpu", "")
    elif trouble == "silent":
        change(team.db, workers.update().where(workers.c.id == "gpu").values(seen_at=0))
    elif trouble == "stuck":
        pass_time(team.db)
    assert team.claim("cpu").id == job


def test_the_second_try_is_for_whoever_is_free(team):
    _, job = team.heavy()
    lifecycle.retry(team.db, team.claim("gpu"), "CUDA error")
    assert team.claim("cpu").id == job


def test_the_wait_for_a_gpu_begins_when_the_job_is_ready(team):
    pool, job = team.heavy()
    change(team.db, jobs.update().values(phase=job_store.WAITING))
    pass_time(team.db)
    with team.db.write() as conn:
        job_store.release(conn, pool_store.get(conn, pool.name, lock=True))
    assert (team.claim("cpu"), team.claim("gpu").id) == (None, job)


def test_a_gpu_worker_keeps_the_parts_of_its_own_long_job(team):
    team.heavy()
    parent = team.claim("gpu")
    pass_time(team.db)
    lifecycle.scatter(team.db, parent, b"", [Part("part", Inputs())])
    assert team.claim("cpu") is None
    pass_time(team.db)
    assert team.claim("cpu").parent == parent.seq


def test_rq_workers(tmp_path, postgres):
    options = {"workers": 2, "split_bytes": 1, "worker_imports": ["tests.support.simulated_gpu"]}
    with (
        Deployment(tmp_path, postgres, **options) as service,
        closing(Database(service.database_url)) as db,
        service.client() as http,
    ):
        supervisor = service.start_worker("--device", "cuda:42")
        wait_until(lambda: len(service.ready_workers()) == 3, "the workers")
        pool, request = large(http), {"strategy": "coreset", "batch_size": 2}
        for _ in range(3):
            found = pool.run_job(**request)["diagnostics"]
            assert (found["device"], found.get("passes")) == ("cuda:42", None)

        frozen = service.worker_pids(supervisor)[-1]
        wake_ups = rq_queue("default", connect(service.redis.url), for_gpus=True)
        os.kill(frozen, signal.SIGSTOP)
        try:
            job = pool.start_job(**request)
            wait_until(lambda: len(wake_ups), "a wake-up for the GPU worker")
            pass_time(db)
            assert pool.finish(job)["diagnostics"]["device"] == "cpu"
        finally:
            os.kill(frozen, signal.SIGCONT)
        wait_until(lambda: not len(wake_ups), "the GPU worker to wake")
