"""Many annotators at once. They use bare sockets: an HTTP library would take more time than the service."""

import asyncio
import json
import random
import time
import uuid
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from benchmarks.scale.rig import true_labels


@dataclass
class Tally:
    seconds: float = 0
    times: list[float] = field(default_factory=list)
    labelled: Counter[str] = field(default_factory=Counter)
    empty: int = 0

    @property
    def rate(self) -> float:
        return self.labelled.total() / self.seconds

    def __str__(self) -> str:
        median, worst = 1000 * np.percentile(self.times, [50, 99])
        labels = self.labelled.total()
        return (
            f"{self.rate:.0f} labels a second, median {median:.0f} ms, p99 {worst:.0f} ms, "
            f"{self.empty / (self.empty + labels):.1%} of polls empty, "
            f"{labels - len(self.labelled)} duplicates"
        )


class Socket:
    def __init__(self, key: str | None = None) -> None:
        self._key = key

    async def open(self, port: int) -> "Socket":
        self._reader, self._writer = await asyncio.open_connection("127.0.0.1", port)
        return self

    def close(self) -> None:
        self._writer.close()

    async def call(self, line: str, body: Any = None) -> Any:
        content = "" if body is None else json.dumps(body)
        headers = {"Host": "localhost", "Content-Type": "application/json", "Content-Length": len(content)}
        if self._key:
            headers |= {"Authorization": f"Bearer {self._key}", "Idempotency-Key": uuid.uuid4().hex}
        head = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
        self._writer.write(f"{line} HTTP/1.1\r\n{head}\r\n{content}".encode())
        answer = (await self._reader.readuntil(b"\r\n\r\n")).lower()
        given = await self._reader.readexactly(int(answer.partition(b"content-length:")[2].split()[0]))
        assert answer.startswith(b"http/1.1 200"), given
        return json.loads(given)


async def work(
    port: int, pool: str, keys: dict[str, str | None], seconds: float, pause: float = 0, warm_up: float = 0
) -> Tally:
    """Each annotator polls, thinks for `pause` seconds on average, and labels. `keys` is by their names."""
    tally, rng = Tally(), random.Random(0)
    start = time.perf_counter() + warm_up

    async def annotate(name: str, key: str | None) -> None:
        async def timed(line: str, body: Any = None) -> tuple[Any, bool]:
            sent = time.perf_counter()
            answer = await socket.call(line, body)
            if sent >= start:
                tally.times.append(time.perf_counter() - sent)
            return answer, sent >= start

        socket = await Socket(key).open(port)
        await asyncio.sleep(rng.uniform(0, pause))
        while time.perf_counter() < start + seconds:
            found, counts = await timed(f"GET /queries/next?pool={pool}&annotator={name}")
            tally.empty += counts and not found["data"]
            await asyncio.sleep(rng.uniform(0.5, 1.5) * pause if found["data"] else 1)
            for item, label in true_labels([one["id"] for one in found["data"]]).items():
                given = {"labels": [{"id": item, "label": label, "annotator": name}]}
                await timed(f"POST /pools/{pool}/labels", given)
                tally.labelled[item] += counts
        socket.close()

    await asyncio.gather(*(annotate(name, key) for name, key in keys.items()))
    tally.labelled = +tally.labelled
    tally.seconds = seconds if pause else time.perf_counter() - start
    return tally
