"""The faults. Each makes sure that it struck what it aimed at, and checks the promise that goes with it."""

import os
import time
from array import array
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from random import Random

import psutil
from redis import Redis

from nextpick_server.core.settings import Settings
from tests.faults.invariants import FINAL
from tests.faults.journal import Caller
from tests.faults.load import REFERENCE, Load
from tests.faults.rig import Rig, freeze
from tests.support.read_only import read_only
from tests.support.servers import wait_until

QUICK_503_SECONDS = 5
POOLER_SECONDS = 10
"""PgBouncer holds a transaction until Postgres is back, which the service sees as silence. It tries twice."""
_RUNNING = "SELECT worker, attempt FROM jobs WHERE id = :id AND state = 'running'"
_STAGING = """
    SELECT token FROM snapshot_writers JOIN pools ON pools.id = pool_id
    WHERE EXISTS (
        SELECT 1 FROM chunks JOIN layers ON layers.id = layer_id
        WHERE layers.pool_id = pools.id AND chunks.version > pools.version)
"""


@dataclass
class Stage:
    rig: Rig
    load: Load
    caller: Caller
    rng: Random
    samples: int = 10_000
    """Makes a job last long enough to be caught. It grows when one gets away, and else shrinks."""

    @property
    def journal(self):
        return self.caller.journal

    def job(self, job_id, wait=0):
        return self.caller.get(f"/jobs/{job_id}", wait=wait)

    def finish(self, job_id):
        return wait_until(lambda: (job := self.job(job_id, 10))["state"] in FINAL and job, f"job {job_id}")

    def reference_picks(self, **request):
        for _ in range(3):
            job = self.finish(self.caller.start_job(**REFERENCE, **request))
            if job["state"] == "succeeded":
                return [result["id"] for result in self.caller.everything(f"/jobs/{job['id']}/results")]
        raise RuntimeError(job["error"])


def _frozen_mid_job(stage):
    """Freezes a worker that is in the middle of a job. Gives the job's id and attempt, and the worker."""
    rig = stage.rig
    while True:
        job_id = stage.caller.start_job(
            pool="reference", strategy="dw-mala", params={"samples": stage.samples}
        )
        while not rig.rows("SELECT 1 FROM jobs WHERE id = :id AND state <> 'queued'", id=job_id):
            time.sleep(0.02)
        running = rig.rows(_RUNNING, id=job_id)
        if worker := running and rig.workers().get(running[0].worker):
            freeze(worker.process)
            time.sleep(0.05)
            if rig.rows(_RUNNING, id=job_id) == running:
                stage.samples = max(stage.samples * 9 // 10, 5000)
                return job_id, running[0].attempt, worker
            worker.process.resume()
        stage.samples = min(stage.samples * 3 // 2, 200_000)


def _expect_another_attempt(stage, job_id, attempt, what):
    start = time.monotonic()
    wait_until(
        lambda: (job := stage.job(job_id, 0.2))["attempt"] > attempt or job["state"] in FINAL, "a retry"
    )
    seconds = time.monotonic() - start
    stage.journal.timed(what, seconds)
    # The promise is a minute with the default lease, and a run may use a shorter one.
    limit = 60 - Settings.model_fields["job_lease_seconds"].default + stage.rig.lease_seconds
    stage.journal.require(seconds < limit, "promises", f"job {job_id} ran again only after {seconds:.0f} s")


def kill_worker(stage):
    """Its supervisor lives, as when memory has run out."""
    job_id, attempt, (_, process) = _frozen_mid_job(stage)
    process.kill()
    _expect_another_attempt(stage, job_id, attempt, "from a worker's death to its job's next try")


def kill_worker_machine(stage):
    """Nobody is left to report the death."""
    rig = stage.rig
    job_id, attempt, (slot, process) = _frozen_mid_job(stage)
    rig.supervisors[slot].kill()
    rig.supervisors[slot].wait()
    with suppress(psutil.NoSuchProcess):
        process.kill()
    if rig.embedded:
        rig.start_api()
    else:
        rig.start_worker(slot)
    _expect_another_attempt(stage, job_id, attempt, "the same, with its supervisor dead too")


def freeze_worker(stage):
    """It wakes up once another has finished its job, and still believes the job to be its own."""
    job_id, _, (slot, process) = _frozen_mid_job(stage)
    stage.job(job_id, wait=stage.rig.lease_seconds + 30)
    process.resume()
    stage.reference_picks(queue=stage.rig.queue_of(slot))


def terminate_worker(stage):
    rig = stage.rig
    job_id, _, (slot, process) = _frozen_mid_job(stage)
    worker = stage.job(job_id)["worker"]
    rig.supervisors[slot].terminate()
    process.resume()
    status = rig.supervisors[slot].wait()
    held = [job for job in stage.caller.everything("/jobs", state="running") if job["worker"] == worker]
    state = stage.finish(job_id)["state"]
    detail = f"after SIGTERM a worker exited with {status} and held {held}, and its job is {state}"
    stage.journal.require((status, held, state) == (0, [], "succeeded"), "promises", detail)
    rig.start_worker(slot)


def corrupt_cache(stage):
    rig, rng = stage.rig, stage.rng
    files = []
    while not files:
        slot, process = rng.choice(rig.await_workers())
        before = stage.reference_picks(queue=rig.queue_of(slot))
        freeze(process)
        files = rig.cache_files(process)
        for path in files:
            _damage(path, rng)
        process.resume()
    after = stage.reference_picks(queue=rig.queue_of(slot))
    stage.journal.require(after == before, "cache", f"picked {after} in place of {before}")


def _damage(path, rng):
    half = path.stat().st_size // 8
    if rng.random() < 0.25:
        os.truncate(path, 4 * half)
        return
    with path.open("r+b") as file:
        # Ordinary numbers, which nothing but a checksum can tell from the real ones.
        file.write(array("f", (rng.gauss(0, 1) for _ in range(half))))


def _frozen_mid_upload(stage):
    """Freezes the API while a snapshot is partly stored. Gives the process and what marks that snapshot."""
    rig, api = stage.rig, psutil.Process(stage.rig.service.api.pid)
    # Leaves out the remains of uploads that earlier faults cut short.
    dead = {row.token for row in rig.rows(_STAGING)}
    stage.load.hurry.set()
    while True:
        if {row.token for row in rig.rows(_STAGING)} - dead:
            freeze(api)
            time.sleep(0.05)
            if caught := {row.token for row in rig.rows(_STAGING)} - dead:
                stage.load.hurry.clear()
                return api, caught
            api.resume()
        time.sleep(0.01)


def kill_api(stage):
    """In the embedded service this takes the worker along."""
    _frozen_mid_upload(stage)
    stage.rig.service.api.kill()
    stage.rig.service.api.wait()
    stage.rig.start_api()


def terminate_api(stage):
    api, caught = _frozen_mid_upload(stage)
    api.terminate()
    api.resume()
    status = stage.rig.service.api.wait()
    left = caught & {row.token for row in stage.rig.rows(_STAGING)}
    detail = f"after SIGTERM the API exited with {status} and left {len(left)} snapshots unfinished"
    stage.journal.require(status == 0 and not left, "promises", detail)
    stage.rig.start_api()


def flush_redis(stage):
    """With a job's wake-up in it, for a worker that cannot take it yet."""
    rig = stage.rig
    slot, process = stage.rng.choice(rig.await_workers())
    freeze(process)
    # The first wake-up goes straight to the connection on which the worker waits.
    job_ids = [stage.caller.start_job(**REFERENCE, queue=rig.queue_of(slot)) for _ in range(2)]
    with Redis.from_url(rig.service.redis.url) as redis:
        wait_until(lambda: redis.llen(f"rq:queue:nextpick-{rig.queue_of(slot)}"), "a wake-up")
        redis.flushall()
    process.resume()
    for job_id in job_ids:
        stage.finish(job_id)


def kill_redis(stage):
    """While it is down nothing may fail: labels go in, items come out, and jobs run."""
    journal, redis = stage.journal, stage.rig.service.redis

    def done():
        return _count_labels(journal), sum(len(pool.leases) for pool in journal.pools.values())

    redis.stop()
    wait_until(lambda: stage.caller.get("/readyz")["queue"] == "down", "Redis to be missed")
    labels, leased = done()
    wait_until(lambda: done()[0] >= labels + 5 and done()[1] >= leased + 5, "work without Redis")
    stage.reference_picks()
    redis.start()
    wait_until(lambda: stage.caller.get("/readyz")["queue"] == "up", "Redis to be found again")


def _expect_quick_503(stage):
    requests = (
        ("GET", "/readyz", None),
        ("GET", "/queries/next?pool=single", None),
        ("POST", "/pools/reference/labels", {"labels": []}),
    )
    most = QUICK_503_SECONDS + (POOLER_SECONDS if stage.rig.pgbouncer else 0)
    for method, path, body in requests:
        response = stage.caller.http.request(method, path, json=body)
        seconds = response.elapsed.total_seconds()
        stage.journal.timed("for a 503 with the database down", seconds)
        fine = response.status_code == 503 and "retry-after" in response.headers and seconds < most
        stage.journal.require(fine, "promises", f"{path} gave {response.status_code} after {seconds:.1f} s")


def _start_postgres(stage):
    stage.rig.postgres.start()
    start = time.monotonic()
    wait_until(lambda: stage.caller.once("GET", "/readyz"), "the API to recover")
    stage.journal.timed("from the database's return to the API's", time.monotonic() - start)


def restart_postgres(stage):
    """A crash, in the middle of a job."""
    _, _, (_, process) = _frozen_mid_job(stage)
    stage.rig.postgres.stop()
    process.resume()
    _expect_quick_503(stage)
    time.sleep(stage.rng.uniform(0, 2))
    _start_postgres(stage)


def silence_connections(stage):
    """Those that are open hang, as behind a stuck proxy, in the middle of a job. New ones work."""
    journal = stage.journal
    job_id, _, (_, process) = _frozen_mid_job(stage)
    silenced, start = stage.rig.relay.silence(), time.monotonic()
    process.resume()
    labels = _count_labels(journal)
    wait_until(lambda: _count_labels(journal) >= labels + 5, "labels")
    wait_until(lambda: stage.caller.once("GET", "/readyz"), "the API to recover")
    seconds = time.monotonic() - start
    journal.timed("from connections going silent to the next five labels", seconds)
    journal.require(
        silenced and seconds < 60, "promises", f"{silenced} silent connections cost {seconds:.0f} s"
    )
    job = stage.finish(job_id)
    journal.require(job["state"] == "succeeded", "recovery", f"after silent connections: {job['error']}")


def kill_pgbouncer(stage):
    stage.rig.pgbouncer.stop()
    _expect_quick_503(stage)
    stage.rig.pgbouncer.start()
    wait_until(lambda: stage.caller.once("GET", "/readyz"), "the API to recover")


def _status(stage):
    return (stage.caller.once("GET", "/readyz") or {}).get("status")


def _expect_reads_only(stage, what):
    journal, http, start = stage.journal, stage.caller.http, time.monotonic()
    wait_until(lambda: _status(stage) == "degraded", "the API to say that it is degraded")
    journal.timed(f"from {what} to reading again", time.monotonic() - start)
    for path in ("/pools", "/pools/single/labels", "/jobs", "/metrics"):
        status = http.get(path).status_code
        journal.require(status == 200, "promises", f"while read-only, {path} gave {status}")
    refusal = http.post("/pools/reference/labels", json={"labels": []})
    fine = refusal.status_code == 503 and "retry-after" in refusal.headers
    journal.require(fine, "promises", f"while read-only, a write gave {refusal.status_code}")
    time.sleep(stage.rng.uniform(0, 2))


def _expect_recovery(stage, job_id, what):
    journal, start = stage.journal, time.monotonic()
    wait_until(lambda: stage.caller.once("POST", "/pools/reference/labels", json={"labels": []}), "a write")
    journal.timed(f"from {what} to writing again", time.monotonic() - start)
    labels = _count_labels(journal)
    wait_until(lambda: _count_labels(journal) >= labels + 5 and _status(stage) == "ok", "labels")
    job = stage.finish(job_id)
    journal.require(job["state"] == "succeeded", "recovery", f"after {what}: {job['error']}")
    wait_until(lambda: stage.caller.get("/readyz")["workers"] >= len(stage.rig.slots), "every worker")


@contextmanager
def _read_only_server(postgres):
    """The open sessions turn read-only too."""

    def switch(value):
        postgres.administer(f"ALTER SYSTEM SET default_transaction_read_only = {value}")
        postgres.administer("SELECT pg_reload_conf()")

    switch("on")
    yield
    switch("off")


def turn_read_only(stage):
    rig = stage.rig
    job_id, _, (_, process) = _frozen_mid_job(stage)
    with read_only(rig.service) if rig.embedded else _read_only_server(rig.postgres or rig.replicas.primary):
        process.resume()
        _expect_reads_only(stage, "the start of a read-only spell")
    _expect_recovery(stage, job_id, "the end of a read-only spell")


def fail_over(stage):
    """The primary crashes in the middle of a job, and its standby is promoted."""
    replicas = stage.rig.replicas
    job_id, _, (_, process) = _frozen_mid_job(stage)
    replicas.primary.stop()
    process.resume()
    _expect_reads_only(stage, "the primary's crash")
    replicas.promote()
    replicas.standby.follow(replicas.primary)
    _expect_recovery(stage, job_id, "a failover")


def partition(stage):
    """The primary is cut off in the middle of a job, and comes back."""
    job_id, _, (_, process) = _frozen_mid_job(stage)
    with stage.rig.replicas.primary.host.cut_off():
        process.resume()
        _expect_reads_only(stage, "the start of a partition")
    _expect_recovery(stage, job_id, "the end of a partition")


def fail_over_in_a_partition(stage):
    """The connections to the former primary are never closed."""
    replicas = stage.rig.replicas
    job_id, _, (_, process) = _frozen_mid_job(stage)
    with replicas.primary.host.cut_off():
        process.resume()
        _expect_reads_only(stage, "the start of a partition")
        replicas.promote()
        replicas.standby.stop()
    replicas.standby.follow(replicas.primary)
    _expect_recovery(stage, job_id, "a failover")


def _count_labels(journal):
    return sum(len(pool.labels) for pool in journal.pools.values())


@contextmanager
def _full(stage, name):
    """Gives a function that waits, with the disk kept full, until the log has a new line with a text."""
    disk, log = stage.rig.disks[name], stage.rig.service.log

    def until_logged(*texts):
        def felt():
            disk.fill()
            written.append(file.read())
            return any(text in "".join(written[-2:]) for text in texts)

        written = []
        wait_until(felt, f"the full disk of {name} to be felt")
        time.sleep(stage.rng.uniform(0, 1))

    with log.open() as file:
        file.seek(0, os.SEEK_END)
        disk.fill()
        try:
            yield until_logged
        finally:
            disk.free()


def fill_data_disk(stage):
    """It holds uploads in transit, and in the embedded service the database and the cache too."""
    with _full(stage, "data") as until_logged:
        until_logged("disk is full")


def fill_postgres_disk(stage):
    with _full(stage, "postgres") as until_logged:
        until_logged("No space left", "The database is unavailable")
    # Postgres shuts down if it cannot recover for lack of room.
    postgres = stage.rig.postgres
    wait_until(lambda: postgres.process.poll() is not None or stage.rig.rows("SELECT 1"), "Postgres")
    if postgres.process.poll() is not None:
        _start_postgres(stage)


def fill_cache_disk(stage):
    """A pool that no worker has seen needs room, and more than a worker can free by dropping the others."""
    name = f"new-{stage.rng.getrandbits(32)}"
    stage.caller.insist("PUT", f"/pools/{name}", json={"auto_select": False})
    stage.caller.insist("PUT", f"/pools/{name}/webhook", json=stage.rig.receiver.webhook)
    count, dimension = 250, 2048
    items = [{"id": number, "embedding": [number] * dimension} for number in range(count)]
    stage.caller.insist("POST", f"/pools/{name}/snapshots", json={"items": items})
    with _full(stage, "caches") as until_logged:
        stage.caller.start_job(pool=name, strategy="random")
        until_logged("No space left", "disk is full")
    job = stage.finish(stage.caller.start_job(pool=name, strategy="random"))
    stage.journal.require(job["state"] == "succeeded", "recovery", f"with room again: {job['error']}")
    # A copy that stayed would make room for the next such pool. An erasure has the workers drop theirs.
    stage.caller.insist("POST", f"/pools/{name}/erasures", json={"ids": ["0"]})
    wait_until(lambda: count * dimension * 4 not in _cached_sizes(stage.rig), "the copies to be dropped")


def _cached_sizes(rig):
    for worker in rig.workers().values():
        for path in rig.cache_files(worker.process):
            with suppress(FileNotFoundError):
                yield path.stat().st_size


PRODUCTION = (
    kill_worker,
    kill_worker_machine,
    freeze_worker,
    terminate_worker,
    corrupt_cache,
    kill_api,
    terminate_api,
    flush_redis,
    kill_redis,
    restart_postgres,
    silence_connections,
    kill_pgbouncer,
    turn_read_only,
    fill_data_disk,
    fill_postgres_disk,
    fill_cache_disk,
)
REPLICATED = (turn_read_only, fail_over, partition, fail_over_in_a_partition)
EMBEDDED = (
    kill_worker,
    kill_worker_machine,
    corrupt_cache,
    kill_api,
    terminate_api,
    turn_read_only,
    fill_data_disk,
)
SLOW = (kill_worker, kill_worker_machine, terminate_worker, terminate_api)
"""A long run has these half as often as the others."""
NEED_ROOT = (fill_data_disk, fill_postgres_disk, fill_cache_disk, partition, fail_over_in_a_partition)
