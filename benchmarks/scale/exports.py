"""The API's processor time for an export. For a ratio, run it with an older checkout on PYTHONPATH too."""

from functools import partial

from benchmarks.scale.rig import Rig, item_id, label_first, with_cpu_seconds
from tests.support.api import ApiPool


def download(pool: ApiPool, format: str) -> int:
    with pool.http.stream("GET", f"{pool.path}/export", params={"format": format}, timeout=900) as answer:
        return sum(map(len, answer.raise_for_status().iter_raw()))


def measure(rig: Rig, size: int) -> None:
    with rig.service() as service, service.client() as http:
        pool = ApiPool(http, embedder=None)
        for start in range(0, size, 50_000):
            rows = range(start, min(size, start + 50_000))
            pool.upload(
                [{"id": item_id(row), "text": f"Where is card {row}? It is a week late."} for row in rows]
            )
        label_first(pool, 0, size)
        for format in ("csv", "jsonl", "parquet"):
            seconds, _ = with_cpu_seconds(service.api.pid, partial(download, pool, format))
            print(f"Export as {format}: {seconds * 10**6 / size:.1f} CPU seconds a million labelled items")
