"""What the service remembers of its jobs."""

import pytest

from nextpick_server.api.monitoring import timings
from nextpick_server.app import housekeeping
from nextpick_server.core.tables import jobs
from nextpick_worker.jobs.handlers import HANDLERS
from tests.support.api import ApiPool, blobs, ok, refused
from tests.support.servers import wait_until


@pytest.mark.parametrize("database", ["sqlite", "postgres"])
def test_timings_and_failures_outlive_results_by_a_month(start_service, request, monkeypatch, database):
    postgres = request.getfixturevalue("postgres") if database == "postgres" else None
    service = start_service(postgres, keep_jobs=2, housekeeping_seconds=600)

    def remembered(days_later):
        with service.db.write() as conn:
            conn.execute(jobs.update().values(created_at=jobs.c.created_at - days_later * 86_400))
        for _ in range(2):
            housekeeping.tidy(service.db, service.settings)
        (run,) = (row for row in ok(http.get("/timings"))["data"] if row["phase"] == "run")
        return run["count"], len(ok(http.get("/jobs", params={"state": "failed"}))["data"])

    with service.client() as http:
        pool = ApiPool(http)
        pool.upload(blobs(5))
        assert pool.finish(pool.start_job(strategy="score"))["state"] == "failed"
        first, *_, last = (pool.run_job(strategy="random") for _ in range(5))
        assert remembered(30) == (5, 1)
        monkeypatch.setattr(timings, "_PAGE_JOBS", 2)
        assert remembered(0) == (5, 1)
        assert ok(http.get(f"/jobs/{first['id']}"))["pruned"]
        refused(http.get(f"/jobs/{first['id']}/results"), 404, "results_removed")
        assert remembered(2) == (2, 0)
        assert len(pool.results(last)) == 5


def test_a_cancelled_job_has_the_time_of_the_phase_that_was_running(start_service, monkeypatch):
    def endless(run):
        with run.monitor.phase("mala"):
            wait_until(run.monitor.tick, "the cancellation")

    monkeypatch.setitem(HANDLERS, "select", endless)
    with start_service().client() as http:
        pool = ApiPool(http)
        pool.upload(blobs(3))
        path = f"/jobs/{pool.start_job()['id']}"
        wait_until(lambda: ok(http.get(path))["phase"] == "mala", "the phase")
        timed = ok(http.post(f"{path}/cancel"))["timings"]
        assert 0 < timed["phases"]["mala"] <= timed["run_seconds"] + 0.01
