"""Four workers that share nothing but Postgres and Redis."""

import pytest

from tests.support.api import ApiPool, blobs, ok
from tests.support.deployment import Deployment
from tests.support.servers import wait_until

ENDLESS = {"strategy": "dw-mala", "params": {"samples": 200_000}, "batch_size": 10_000}


@pytest.fixture(scope="module")
def http(tmp_path_factory, postgres):
    folder = tmp_path_factory.mktemp("fleet")
    with Deployment(folder, postgres, workers=3) as service, service.client() as http:
        service.start_worker("--queue", "default", "--queue", "gpu")
        wait_until(lambda: len(ok(http.get("/workers"))["data"]) == 4, "four workers")
        yield http


def filled(http, count=30, **shape):
    pool = ApiPool(http, strategy="kcenter-greedy", batch_size=5)
    pool.upload(blobs(count, **shape))
    return pool


def test_they_drain_many_pools_and_agree(http):
    pools = [filled(http) for _ in range(8)]
    jobs = [(pool, pool.start_job(seed=1)) for pool in pools for _ in range(4)]
    done = [pool.finish(job) for pool, job in jobs]
    assert {(job["state"], job["attempt"]) for job in done} == {("succeeded", 1)}
    assert len({job["worker"] for job in done}) > 1
    assert len({tuple(result["id"] for result in pool.results(job)) for pool, job in jobs}) == 1


def test_a_job_runs_only_on_a_worker_of_its_queue(http):
    queues = {worker["id"]: worker["queues"] for worker in ok(http.get("/workers"))["data"]}
    pool = filled(http)
    for queue in ("gpu", "cpu") * 3:
        assert queue in queues[pool.run_job(queue=queue)["worker"]]


def test_a_short_job_passes_another_pools_long_ones(http):
    greedy, modest = filled(http, 12_000, dimension=32), filled(http)

    def states():
        return [job["state"] for job in ok(http.get("/jobs", params={"pool": greedy.name}))["data"]]

    for _ in range(6):
        greedy.start_job(**ENDLESS)
    wait_until(lambda: states().count("running") == 3, "the long jobs to start")
    modest.run_job()
    assert sorted(states()) == ["queued"] * 3 + ["running"] * 3
    ok(http.delete(greedy.path))
