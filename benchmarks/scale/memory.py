"""The API's memory under the heaviest requests that it takes at once."""

import json
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from benchmarks.scale.rig import Rig, with_own_peak
from tests.support.api import ApiPool, ok

ITEMS, DATA_BYTES = 1000, 200_000


def download(pool: ApiPool, format: str) -> int:
    with pool.http.stream("GET", f"{pool.path}/export", params={"format": format}, timeout=900) as answer:
        return sum(map(len, answer.raise_for_status().iter_raw()))


def measure(rig: Rig) -> None:
    def report(what: str, work: Callable[[int], Any], times: int = 1) -> None:
        before, _ = with_own_peak(service.api.pid, lambda: time.sleep(0.1))
        with ThreadPoolExecutor(times) as threads:
            peak, _ = with_own_peak(service.api.pid, lambda: list(threads.map(work, range(times))))
        print(f"{what}: the API grows by {(peak - before) * 1000:.0f} MB, to {peak:.2f} GB")

    def slowly(_: int) -> None:
        with http.stream("GET", f"{pool.path}/export") as answer:
            pieces = answer.iter_raw()
            next(pieces)
            time.sleep(3)

    def refused(_: int) -> None:
        answer = pool.post("/labels", content=body, headers={"Content-Type": "application/json"})
        assert answer.status_code == 422, answer.text

    with rig.service() as service, service.client(timeout=900) as http:
        pool = ApiPool(http, embedder=None, labels_per_item=2)
        for start in range(0, ITEMS, 20):
            pool.upload([{"id": n, "data": {"blob": "x" * DATA_BYTES}} for n in range(start, start + 20)])
        for annotator in "ab":
            pool.label(dict.fromkeys(range(ITEMS), annotator), annotator)
        for format in ("csv", "parquet"):
            report(
                f"Export of {ITEMS:,} items of 200 kB as {format}", lambda _, own=format: download(pool, own)
            )
        report("Sixteen stalled downloads", slowly, 16)
        report(
            "Four pages of review", lambda _: ok(http.get(f"{pool.path}/review", params={"limit": ITEMS})), 4
        )
        body = json.dumps({"labels": [], "unknown": ["abcd"] * 1_950_000})
        report("32 JSON bodies of 15 MiB, which are refused", refused, 32)
