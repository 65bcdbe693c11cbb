"""A running service with generated pools, and the ways to measure it."""

import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import psutil

from tests.support.api import ApiPool, ok
from tests.support.deployment import Deployment
from tests.support.servers import Postgres, wait_until

DIMENSION, CLASSES = 384, 50
GB = 10**9


class Rig:
    def __init__(self, stack: ExitStack, setup: str, threads: int) -> None:
        self._stack, self._threads = stack, threads
        self.folder = Path(stack.enter_context(TemporaryDirectory(prefix="nextpick-scale-")))
        self.postgres = stack.enter_context(closing(Postgres(durable=True))) if setup == "postgres" else None
        self.file = cache(self._file)

    @contextmanager
    def service(self, workers: int = 1, **settings: Any) -> Iterator[Deployment]:
        with TemporaryDirectory(dir=self.folder) as folder:
            deployment = Deployment(Path(folder), self.postgres, workers=workers, **settings)
            deployment.environment["OMP_NUM_THREADS"] = str(self._threads)
            with deployment:
                await_workers(deployment, workers if self.postgres else 1)
                yield deployment

    def _file(self, size: int) -> Path:
        path = self.folder / f"{size}.npz"
        np.savez(path, ids=np.array([item_id(row) for row in range(size)]), embeddings=embeddings(0, size))
        return path

    def upload(self, pool: ApiPool, size: int) -> None:
        with self.file(size).open("rb") as body:
            pieces = iter(lambda: body.read(2**20), b"")
            ok(
                pool.post(
                    "/snapshots", content=pieces, headers={"Content-Type": "application/x-npz"}, timeout=900
                )
            )


def await_workers(service: Deployment, count: int) -> None:
    with service.client() as http:
        wait_until(lambda: ok(http.get("/readyz"))["workers"] >= count, "the workers")


def item_id(row: int) -> str:
    """Scattered, as real ids are, so that the index on them is not filled in order."""
    return f"{row * 2654435761 % 2**32:08x}-{row}"


def true_labels(ids: list[str]) -> dict[str, str]:
    return {item: str(int(item.partition("-")[2]) % CLASSES) for item in ids}


def embeddings(start: int, stop: int) -> np.ndarray:
    """Unit vectors in overlapping clusters. Row n is of class n modulo CLASSES."""
    centres = np.random.default_rng(0).standard_normal((CLASSES, DIMENSION), np.float32) / 3
    points = np.random.default_rng(start + 1).standard_normal((stop - start, DIMENSION), np.float32)
    for first in range(0, len(points), 20_000):
        block = points[first : first + 20_000]
        block += centres[(start + first + np.arange(len(block))) % CLASSES]
        block /= np.linalg.norm(block, axis=1, keepdims=True)
    return points


def label_first(pool: ApiPool, start: int, stop: int) -> None:
    for first in range(start, stop, 10_000):
        pool.label(true_labels([item_id(row) for row in range(first, min(stop, first + 10_000))]))


def timed(work: Callable[[], Any]) -> tuple[float, Any]:
    start = time.perf_counter()
    result = work()
    return time.perf_counter() - start, result


def with_cpu_seconds(pid: int, work: Callable[[], Any]) -> tuple[float, Any]:
    process = psutil.Process(pid)
    before = sum(process.cpu_times()[:2])
    result = work()
    return sum(process.cpu_times()[:2]) - before, result


def worker_pid(service: Deployment) -> int:
    return psutil.Process((service.workers[-1] if service.workers else service.api).pid).children()[0].pid


def _status_gb(pid: int, field: str) -> float:
    return int(Path(f"/proc/{pid}/status").read_text().partition(f"{field}:")[2].split()[0]) * 1024 / GB


def peak_gb(pid: int) -> float:
    """The most that has been resident, mapped files included."""
    return _status_gb(pid, "VmHWM")


def with_own_peak(pid: int, work: Callable[[], Any]) -> tuple[float, Any]:
    """Leaves out mapped files, which the system drops when it needs the memory. Looks every 20 ms."""
    with ThreadPoolExecutor(1) as thread:
        running, peak = thread.submit(work), 0.0
        while not running.done():
            peak = max(peak, _status_gb(pid, "RssAnon"))
            time.sleep(0.02)
        return peak, running.result()
