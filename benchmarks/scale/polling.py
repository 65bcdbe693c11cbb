"""What an annotator waits for: the next item, and a label's acknowledgement."""

import asyncio
import json
import time
from collections import Counter
from statistics import median

import numpy as np

from benchmarks.scale.rig import timed, true_labels
from tests.support.api import ApiPool
from tests.support.deployment import Deployment

POLLERS, SECONDS = 200, 6


def latencies(pools: dict[str, ApiPool]) -> None:
    """The pools take turns, so that both meet the same noise."""
    times: dict[str, list[tuple[float, float]]] = {name: [] for name in pools}
    for _ in range(300):
        for name, pool in pools.items():
            asking, items = timed(lambda pool=pool: pool.take("alone"))
            posting, _ = timed(lambda pool=pool, items=items: pool.label(true_labels(items), "alone"))
            times[name].append((asking, posting))
    for name, pairs in times.items():
        asking, posting = (median(column) * 1000 for column in zip(*pairs, strict=True))
        print(f"{name}: /queries/next {asking:.1f} ms, a label {posting:.1f} ms")


def crowd(service: Deployment, pool: ApiPool, *, labelling: bool) -> None:
    times: list[float] = []
    labelled: Counter[str] = Counter()

    async def annotate(name: str, end: float) -> None:
        # On bare sockets, since an HTTP library would cost more time than the service does.
        reader, writer = await asyncio.open_connection("127.0.0.1", service.port)

        async def call(line: str, body: str = "") -> dict:
            start = time.perf_counter()
            head = f"Host: localhost\r\nContent-Type: application/json\r\nContent-Length: {len(body)}"
            writer.write(f"{line} HTTP/1.1\r\n{head}\r\n\r\n{body}".encode())
            answer = (await reader.readuntil(b"\r\n\r\n")).lower()
            assert answer.startswith(b"http/1.1 200"), answer
            content = await reader.readexactly(int(answer.partition(b"content-length:")[2].split()[0]))
            times.append(time.perf_counter() - start)
            return json.loads(content)

        while time.perf_counter() < end:
            (item,) = (await call(f"GET /queries/next?pool={pool.name}&annotator={name}"))["data"]
            if labelling:
                label = {"id": item["id"], "label": true_labels([item["id"]])[item["id"]], "annotator": name}
                await call(f"POST {pool.path}/labels", json.dumps({"labels": [label]}))
                labelled[item["id"]] += 1
        writer.close()

    async def together() -> None:
        end = time.perf_counter() + SECONDS
        await asyncio.gather(*(annotate(f"annotator-{number}", end) for number in range(POLLERS)))

    seconds, _ = timed(lambda: asyncio.run(together()))
    print(
        f"{POLLERS} annotators {'polling and labelling' if labelling else 'polling'}: "
        f"{len(times) / seconds:.0f} requests a second, p99 {np.percentile(times, 99) * 1000:.0f} ms, "
        f"{labelled.total() - len(labelled)} duplicates"
    )
