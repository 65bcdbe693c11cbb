"""One job on several workers."""

import json
import os
import signal
import threading
from contextlib import closing, contextmanager
from functools import partial

import numpy as np
import pytest
import sqlalchemy as sa
import torch

from nextpick_engine.monitor import Monitor
from nextpick_engine.numerics.space import unit_length
from nextpick_engine.strategies import dw_mala
from nextpick_server.core.db import Database
from nextpick_server.core.tables import artifacts, jobs
from nextpick_server.store import layers
from nextpick_server.store import pools as pool_store
from nextpick_server.work import fairness, lifecycle
from nextpick_worker.data import remote_calls
from nextpick_worker.data.chunk_index import ChunkIndex
from nextpick_worker.jobs.handlers import HANDLERS
from nextpick_worker.runtime.runner import Runner
from tests.support.api import ApiPool, blobs, npz, ok
from tests.support.deployment import Deployment
from tests.support.in_process import InProcess
from tests.support.servers import wait_until

SIZE, WIDTH = 9000, 12
BYTES = SIZE * WIDTH * 4
POINTS = np.random.default_rng(0).normal(size=(SIZE, WIDTH)).astype(np.float32)
POINTS[np.arange(SIZE), np.arange(SIZE) % 3] += 2
DENSE = {"strategy": "dw-mala", "params": {"samples": 500}}


def filled(http, **settings):
    """Its chunks hold rows from all over, and some are overridden."""
    pool = ApiPool(http, **settings)
    pool.upload([{"id": n, "embedding": [9] * WIDTH} for n in range(0, SIZE, 50)])
    for rows in np.array_split(np.random.default_rng(1).permutation(SIZE), 12):
        ok(pool.post("/snapshots", **npz(ids=rows.astype(str), embeddings=POINTS[rows])))
    label = {"multilabel": lambda n: [str(n % 3)], "regression": float}.get(settings.get("task"))
    pool.label({str(n): label(n) if label else str(n % 3) for n in range(60)})
    return pool


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    with InProcess(tmp_path_factory.mktemp("parts"), worker=False) as service:
        yield service


@pytest.fixture(scope="module")
def pool(service):
    with service.client() as http:
        yield filled(http)


@contextmanager
def working(service, count, **settings):
    """New workers in threads, with nothing cached."""
    settings = service.settings.model_copy(update={"split_bytes": 1} | settings)
    runners = [Runner(service.db, settings, f"w{n}", "cpu", ["default"]) for n in range(count)]

    def work(runner):
        while not runner.stopping.wait(0.01):
            runner.run_due_jobs()

    threads = [threading.Thread(target=work, args=(runner,)) for runner in runners]
    for runner, thread in zip(runners, threads, strict=True):
        runner.check_in()
        thread.start()
    try:
        yield runners
    finally:
        for runner, thread in zip(runners, threads, strict=True):
            runner.stopping.set()
            thread.join()
            lifecycle.worker_died(service.db, runner.id, "")


@pytest.fixture(autouse=True)
def patient(monkeypatch):
    """On a busy machine, one worker would take over the other's parts."""
    monkeypatch.setattr(fairness, "RESERVED_SECONDS", 60)


def ranked(pool, **request):
    job = pool.run_job(batch_size=20, seed=1, **request)
    return job, pool.results(job)


def assert_same(results, expected):
    assert [result["id"] for result in results] == [result["id"] for result in expected]
    assert [r["score"] for r in results] == pytest.approx([r["score"] for r in expected], rel=1e-4, abs=1e-5)


def held(runner):
    return sum(copy.size for copy in runner.cache._copies.values())


def leftovers(db):
    with db.read() as conn:
        payloads = sa.select(jobs.c.kind).join(artifacts, artifacts.c.job_seq == jobs.c.seq)
        parts = sa.select(jobs.c.kind).where(jobs.c.parent.is_not(None))
        return conn.execute(payloads.where(jobs.c.kind != "predict").union_all(parts)).all()


@pytest.mark.parametrize(
    "asked",
    [
        DENSE,
        {"strategy": "dw-mala", "params": {"samples": 500, "distance": "cosine"}},
        {"strategy": "coreset"},
        {"strategy": "kmeans-pp"},
        {"strategy": "margin", "params": {"balance_by": "predicted_class"}},
    ],
    ids=str,
)
def test_two_workers_give_one_workers_result_and_each_holds_half(service, pool, asked):
    with working(service, 1):
        alone, expected = ranked(pool, **asked)
    with working(service, 2) as runners:
        shared, results = ranked(pool, **asked)
    assert_same(results, expected)
    assert "passes" not in alone["diagnostics"]
    assert sum(shared["diagnostics"]["passes"][0].values()) >= SIZE - 61
    assert all(0.4 < held(runner) / BYTES < 0.6 for runner in runners)
    assert leftovers(service.db) == []


def test_the_estimated_density_is_split(service, pool, monkeypatch):
    monkeypatch.setattr(dw_mala, "SCREEN_ABOVE", 0)
    monkeypatch.setattr(dw_mala, "LEAST_SAMPLES_TO_SCREEN", 0)
    with working(service, 1):
        _, expected = ranked(pool, **DENSE)
    with working(service, 2):
        job, results = ranked(pool, **DENSE)
    assert_same(results, expected)
    assert "estimated" in " ".join(job["warnings"])
    assert sum(job["diagnostics"]["passes"][0].values()) == SIZE - 60


@pytest.mark.parametrize("task", ["multilabel", "regression"])
def test_the_uncertainty_of_other_heads_is_split(service, http, task):
    pool = filled(http, task=task)
    with working(service, 1):
        _, expected = ranked(pool, strategy="entropy")
    with working(service, 2):
        job, results = ranked(pool, strategy="entropy")
    assert_same(results, expected)
    assert len(job["diagnostics"]["passes"][0]) == 2


def test_search_and_prediction_are_split(service, pool):
    def latest(kind):
        return ok(pool.http.get("/jobs", params={"pool": pool.name, "kind": kind}))["data"][0]

    def outcomes():
        search = pool.finish(ok(pool.post("/similar", {"ids": ["70", "71"]})))
        pool.label({"0": "1"})
        pool.label({"0": "0"})
        export = pool.http.get(f"{pool.path}/export", params={"predictions": True, "format": "jsonl"})
        predictions = [json.loads(line)["metadata"]["prediction"] for line in export.text.splitlines()]
        return pool.results(search), predictions, [latest(kind) for kind in ("similar", "predict")]

    with working(service, 1):
        nearest, expected, _ = outcomes()
    with working(service, 2):
        results, predictions, ran = outcomes()
    assert_same(results, nearest)
    assert predictions == expected
    assert set(expected) >= {"0", "1", "2"}
    assert [len(job["diagnostics"]["passes"][0]) for job in ran] == [2, 2]


@pytest.mark.parametrize("goal", [{"kind": "finish"}, {"kind": "find", "class": "1"}], ids=str)
def test_a_goals_pass_is_split(service, http, goal):
    found = []
    for count in (1, 2):
        with working(service, count):
            found.append(ranked(filled(http, classes=["0", "1", "2"], goal=goal, seed=0, holdout_share=0)))
    assert_same(found[1][1], found[0][1])
    assert len(found[1][0]["diagnostics"]["passes"][0]) == 2


@pytest.mark.parametrize("count", [1, 2])
@pytest.mark.parametrize("asked", [DENSE, {"strategy": "badge"}], ids=["split", "streamed"])
def test_a_pool_larger_than_any_workers_budgets_is_ranked(service, pool, asked, count, monkeypatch):
    with working(service, 1):
        _, expected = ranked(pool, **asked)
    reserved, allocate = [], os.posix_fallocate

    def watched(*arguments):
        reserved.append(max(map(held, runners)) + arguments[2])
        allocate(*arguments)

    budgets = {"worker_cache_bytes": BYTES // 3, "worker_memory_bytes": BYTES // 6, "split_bytes": 2**40}
    with working(service, count, **budgets) as runners:
        monkeypatch.setattr(os, "posix_fallocate", watched)
        _, results = ranked(pool, **asked)
    assert_same(results, expected)
    assert max(reserved, default=0) <= BYTES // 3 + (count - 1) * BYTES // 12


@contextmanager
def stalled(service, pool, monkeypatch):
    """A job whose own worker is stuck in its first part. The second worker, w1, takes nothing by itself."""
    entered, go_on, run_part = threading.Event(), threading.Event(), HANDLERS["part"]

    def waiting(run):
        entered.set()
        go_on.wait()
        return run_part(run)

    monkeypatch.setitem(HANDLERS, "part", waiting)
    Runner(service.db, service.settings, "w1", "cpu", ["default"]).check_in()
    with working(service, 1):
        job = pool.start_job(batch_size=20, seed=1, **DENSE)
        try:
            assert entered.wait(120)
            yield job
        finally:
            ok(pool.http.post(f"/jobs/{job['id']}/cancel"))
            lifecycle.worker_died(service.db, "w1", "")
            go_on.set()
    assert leftovers(service.db) == []


def test_a_short_job_of_another_pool_passes_the_parts(service, http, pool, monkeypatch):
    claim = partial(lifecycle.claim, service.db, "w1", ["default"], 60)
    with stalled(service, pool, monkeypatch) as job:
        assert claim().kind == "part"
        other = ApiPool(http)
        other.upload(blobs(5))
        short = other.start_job()
        assert [claim().id, claim().kind] == [short["id"], "part"]
        assert [seen["id"] for seen in ok(http.get("/jobs", params={"limit": 2}))["data"]] == [
            short["id"],
            job["id"],
        ]
        ok(http.post(f"/jobs/{short['id']}/cancel"))


def test_a_part_that_fails_fails_its_job_with_the_cause(service, pool, monkeypatch):
    with stalled(service, pool, monkeypatch) as job:
        lifecycle.fail(service.db, lifecycle.claim(service.db, "w1", ["default"], 60), "It broke.", {})
        assert (pool.finish(job)["state"], pool.finish(job)["error"]) == ("failed", "It broke.")


def test_an_erasure_removes_what_was_sent_to_the_parts(service, http, monkeypatch):
    pool = filled(http)
    with stalled(service, pool, monkeypatch):
        assert leftovers(service.db)
        ok(pool.post("/erasures", {"ids": ["1"]}))
        assert leftovers(service.db) == []


def test_rows_are_fetched_right_after_housekeeping_has_moved_them(start_service, postgres):
    for service in (start_service(worker=False), start_service(postgres, worker=False)):
        with service.client() as http:
            pool, items = ApiPool(http), blobs(10)
            pool.upload(items)
        with service.db.write() as conn:
            record = pool_store.get(conn, pool.name)
            layer = layers.current(conn, record.id, record.version)["embedding"]
        index, rows = ChunkIndex(service.db, layer, record.version, 10), np.array([8, 3, 4])
        with service.db.write() as conn:
            layers.remove_rows(conn, layer, layers.log(conn, layer, record.version)[0][0], np.arange(2))
        np.testing.assert_allclose(index.fetch(rows), [items[row]["embedding"] for row in rows], rtol=1e-6)


@pytest.mark.parametrize("name", ["os:system", "nextpick_engine.numerics.space:partial"])
def test_a_part_runs_no_code_but_ours(name, monkeypatch):
    ours = remote_calls.rebuild(
        remote_calls.unpack(remote_calls.pack(partial(unit_length, torch.ones(1, 4)))), "cpu", Monitor()
    )
    assert ours().tolist() == [[0.5] * 4]
    with monkeypatch.context() as patch:
        patch.setattr(remote_calls, "_name", lambda _: name)
        forged = remote_calls.pack(unit_length)
    with pytest.raises(remote_calls.NotSendable):
        remote_calls.rebuild(remote_calls.unpack(forged), "cpu", Monitor())


@pytest.mark.parametrize("victim", ["helper", "parent"])
def test_a_worker_that_is_killed_in_a_part_changes_nothing(two_workers, victim):
    service, db, pool, expected = two_workers
    running, started = jobs.c.state == "running", []

    wait_until(
        lambda: len(service.ready_workers()) == 2 == ok(pool.http.get("/readyz"))["workers"], "workers"
    )
    pids = {name: process.pid for name, process in service.ready_workers().items()}

    def at_work():
        with db.read() as conn:
            found = conn.execute(sa.select(jobs.c.kind, jobs.c.worker).where(running)).all()
        parents = {worker for kind, worker in found if kind == "select"}
        return [w for kind, w in found if kind == "part" and (w in parents) == (victim == "parent")]

    def frozen_in_a_part():
        """Parts are so short that a whole job can pass between two looks. Another is then started."""
        if not started or ok(pool.http.get(f"/jobs/{started[-1]['id']}"))["state"] == "succeeded":
            started.append(pool.start_job(batch_size=20, seed=1, **SLOW))
        for worker in at_work():
            os.kill(pids[worker], signal.SIGSTOP)
            if worker in at_work():
                return worker
            os.kill(pids[worker], signal.SIGCONT)
        return None

    os.kill(pids[wait_until(frozen_in_a_part, "a part")], signal.SIGKILL)
    job = pool.finish(started[-1])
    assert (job["state"], job["attempt"]) == ("succeeded", 2 if victim == "parent" else 1)
    assert_same(pool.results(job), expected)
    assert leftovers(db) == []


SLOW = {"strategy": "dw-mala", "params": {"samples": 4000}}


@pytest.fixture(scope="module")
def two_workers(tmp_path_factory, postgres):
    """With one worker's result, from before the second one started."""
    with (
        Deployment(tmp_path_factory.mktemp("split"), postgres, split_bytes=1) as service,
        closing(Database(service.database_url)) as db,
        service.client() as http,
    ):
        pool = filled(http)
        _, expected = ranked(pool, **SLOW)
        service.start_worker()
        yield service, db, pool, expected
