"""How the processor time of some work grows when there is ten times as much of one thing."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from benchmarks.scale.rig import DIMENSION, Rig, with_cpu_seconds, worker_pid
from tests.support.api import ApiPool, npz, ok


def _show(what: str, pid: int, work: Callable[[], Any]) -> None:
    print(f"{what}: {with_cpu_seconds(pid, work)[0]:.2f} CPU seconds")


def measure(rig: Rig) -> None:
    rng = np.random.default_rng(0)
    with rig.service() as service, service.client(timeout=900) as http:
        for classes in (200, 2000):
            pool, labels = ApiPool(http), np.arange(15_000) % classes
            points = rng.normal(size=(classes, DIMENSION))[labels] / 2 + rng.normal(size=(15_000, DIMENSION))
            ok(pool.post("/snapshots", **npz(ids=np.arange(15_000), embeddings=points.astype(np.float32))))
            pool.label(dict(enumerate(labels[:10_000].tolist())))
            views = {name: partial(pool.get, f"/{name}", wait=60) for name in ("report", "review")}
            for name, work in ({"selection": pool.run_job} | views).items():
                _show(f"{classes:,} classes and 10,000 labels, {name}", worker_pid(service), work)
        for snapshots in (30, 300):
            pool = ApiPool(http)
            for number in range(snapshots):
                pool.upload([{"id": number, "embedding": rng.normal(size=DIMENSION).tolist()}])
            _show(
                f"A job after {snapshots} snapshots",
                worker_pid(service),
                partial(pool.run_job, strategy="random"),
            )
        for count in (30, 300):
            for _ in range(count - len(ok(http.get("/pools"))["data"])):
                ApiPool(http)
            for path in ("/pools?limit=1000", "/metrics"):
                _show(f"{path} with {count} pools", service.api.pid, partial(http.get, path))
