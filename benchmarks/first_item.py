"""From the start of an upload of raw items to the queue's first item, beside a pool a twentieth the size.

    python -m benchmarks.first_item banking77-train.csv [--kinds text image]

The embedded service has loaded its model already. CPU seconds are those of its API and worker together.
"""

import argparse
import csv
import io
import json
import time
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import psutil
from PIL import Image

from nextpick.images import inline_image
from tests.support.api import ApiPool, ok
from tests.support.deployment import Deployment

SIZES = {"text": 20_000, "image": 5_000}


def picture(seed: int) -> str:
    """Smooth, so that it takes a few kB."""
    colours, file = np.random.default_rng(seed).integers(256, size=(4, 4, 3), dtype=np.uint8), io.BytesIO()
    Image.fromarray(colours).resize((224, 224)).save(file, "JPEG")
    return inline_image(file.getvalue())


def first_item(service: Deployment, kind: str, values: list[str]) -> np.ndarray:
    """Seconds by the clock, and of CPU."""
    body = "\n".join(json.dumps({"id": n, kind: value}) for n, value in enumerate(values))

    def clocks() -> np.ndarray:
        pids = [service.api.pid, *service.worker_pids(service.api)]
        return np.array([time.perf_counter(), sum(sum(psutil.Process(pid).cpu_times()[:2]) for pid in pids)])

    with service.client() as http:
        pool, start = ApiPool(http, auto_select=True), clocks()
        ok(pool.post("/snapshots", content=body, headers={"Content-Type": "application/x-ndjson"}))
        while not pool.take(wait=30):
            pass
        spent = clocks() - start
        ok(http.delete(pool.path))
    return spent


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("texts", type=Path, help="a CSV file with a column `text`")
    parser.add_argument("--kinds", nargs="+", default=list(SIZES), choices=SIZES)
    arguments = parser.parse_args()
    with arguments.texts.open(encoding="utf-8", newline="") as file:
        texts = np.random.default_rng(0).permutation([row["text"] for row in csv.DictReader(file)])
    with TemporaryDirectory() as folder, Deployment(Path(folder)) as service:
        for kind in arguments.kinds:
            numbered = enumerate(islice(cycle(texts), SIZES[kind]))
            values = [f"{text} {n}" if kind == "text" else picture(n) for n, text in numbered]
            first_item(service, kind, values[:3])
            small, large = (first_item(service, kind, some) for some in (values[: len(values) // 20], values))
            for unit, of_small, of_large in zip(("seconds", "CPU seconds"), small, large, strict=True):
                print(
                    f"{len(values):,} {kind}s: {of_large:.1f} {unit}, and a twentieth {of_small:.1f}: "
                    f"{of_large / of_small:.2f} times",
                    flush=True,
                )


if __name__ == "__main__":
    main()
