"""Hundreds of annotators: flat out beside the floor, at a human pace, and waiting in long polls."""

import asyncio
import subprocess
import sys
import time
from contextlib import closing
from statistics import median

import httpx

from benchmarks.scale.annotators import Socket, Tally, work
from benchmarks.scale.rig import CLASSES, Rig, item_id, label_first, true_labels
from nextpick_server.core.db import Database
from nextpick_server.store import keys as key_store
from tests.support.api import ApiPool, ok
from tests.support.deployment import Deployment
from tests.support.servers import Postgres, free_port, wait_until

NAMES = [f"annotator-{number}" for number in range(200)]
ITEMS, WAITERS = 20_000, 1000
_CLASSES = [str(number) for number in range(CLASSES)]


def _floor(seconds: float) -> Tally:
    def answers() -> bool:
        try:
            return httpx.get(f"http://127.0.0.1:{port}/docs", trust_env=False).is_success
        except httpx.TransportError:
            return False

    port = free_port()
    with closing(Postgres(durable=True)) as postgres:
        process = subprocess.Popen(
            [sys.executable, "-m", "benchmarks.scale.floor", postgres.url(), str(port)]
        )
        try:
            wait_until(answers, "the floor")
            return asyncio.run(work(port, "floor", dict.fromkeys(NAMES), seconds))
        finally:
            process.kill()
            process.wait()


def _tied_keys(service: Deployment) -> dict[str, str | None]:
    with closing(Database(service.database_url)) as db, db.write() as conn:
        return {name: key_store.create(conn, name, [key_store.Scope.ANNOTATE], None, name) for name in NAMES}


def flat_out(rig: Rig, seconds: float = 6) -> None:
    floor = _floor(seconds)
    print(f"The floor: {floor}")
    with rig.service() as service, service.client() as http:
        pools = {"no keys": ApiPool(http, classes=_CLASSES), "own keys": ApiPool(http, classes=_CLASSES)}
        for pool in pools.values():
            rig.upload(pool, ITEMS)
            pool.run_job(strategy="random", batch_size=10_000)
        for name, pool in pools.items():
            keys = _tied_keys(service) if name == "own keys" else dict.fromkeys(NAMES)
            tally = asyncio.run(work(service.port, pool.name, keys, seconds))
            print(f"Flat out, {name}: {tally}; {tally.rate / floor.rate:.2f} of the floor")


def paced(rig: Rig, seconds: float = 20) -> None:
    with rig.service() as service, service.client() as http:
        pool = ApiPool(http, classes=_CLASSES)
        rig.upload(pool, ITEMS)
        label_first(pool, 0, 200)
        ok(pool.patch(auto_select=True))
        pool.take(wait=120)
        for name, span in (("the first 10 s", 10), (f"then {seconds} s", seconds)):
            tally = asyncio.run(work(service.port, pool.name, dict.fromkeys(NAMES), span, pause=3))
            print(f"One label in 3 s each, {name}: {tally}")
        jobs = ok(http.get("/jobs", params={"pool": pool.name, "state": "succeeded", "limit": 100}))["data"]
        print(f"Sizes of the rankings, newest first: {[job['batch_size'] for job in jobs]}")


def idle(rig: Rig) -> None:
    """The two states take turns, so that both meet the same noise."""

    async def labels(socket: Socket) -> list[float]:
        times = []
        for _ in range(100):
            ((item, label),) = true_labels([item_id(next(rows))]).items()
            start = time.perf_counter()
            await socket.call(f"POST {busy.path}/labels", {"labels": [{"id": item, "label": label}]})
            times.append(time.perf_counter() - start)
            await asyncio.sleep(0.005)
        return times

    async def compare() -> tuple[float, float]:
        socket, alone, beside = await Socket().open(service.port), [], []
        for _ in range(3):
            job = waiting.start_job()
            alone += await labels(socket)
            sockets = [await Socket().open(service.port) for _ in range(WAITERS)]
            line = f"GET /queries/next?pool={waiting.name}&wait=600&annotator="
            polls = [asyncio.create_task(one.call(f"{line}{n}")) for n, one in enumerate(sockets)]
            await asyncio.sleep(2)
            beside += await labels(socket)
            assert not any(poll.done() for poll in polls)
            ok(http.post(f"/jobs/{job['id']}/cancel"))
            await asyncio.gather(*polls)
            for one in sockets:
                one.close()
        return median(alone), median(beside)

    rows = iter(range(ITEMS))
    with rig.service() as service, service.client() as http:
        busy, waiting = ApiPool(http, classes=_CLASSES), ApiPool(http, queue="unserved")
        for pool in (busy, waiting):
            rig.upload(pool, 2000)
        alone, beside = asyncio.run(compare())
        print(f"A label: {alone * 1000:.1f} ms, and {beside / alone:.2f} times beside {WAITERS:,} long polls")
