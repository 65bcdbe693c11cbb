"""The memory that segmentation takes in the API and the worker, as the pool grows. Linux only.

It counts each process's own memory, not the pages of the worker's cache files, which the kernel can drop.
"""

import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from functools import partial
from pathlib import Path

import numpy as np
import psutil

from benchmarks.papers.output import print_table
from nextpick import Client
from tests.support.deployment import Deployment

GRID, CLASSES, WIDTH = (64, 128), 19, 64
SIZES = (40, 240)
STRATEGIES = ("ri-mala", "auto")


def peak_megabytes(processes: Callable[[], list[psutil.Process]], work: Callable[[], object]) -> str:
    peak = 0
    with ThreadPoolExecutor(1) as executor:
        running = executor.submit(work)
        while not wait([running], 0.02).done:
            usage = [process.memory_info() for process in processes()]
            peak = max(peak, *(each.rss - each.shared for each in usage))
        running.result()
    return f"{peak / 1e6:.0f}"


def measure(images: int, folder: Path) -> list[str]:
    rng = np.random.default_rng(0)
    # Classes come in patches, as a network's do.
    logits = rng.normal(0, 3, (images, GRID[0] // 16, GRID[1] // 16, CLASSES)).astype(np.float32)
    patches = np.exp(logits) / np.exp(logits).sum(-1, keepdims=True)
    grids = {
        "cell_probabilities": patches.repeat(16, 1).repeat(16, 2),
        "cell_embeddings": rng.standard_normal((images, *GRID, WIDTH), np.float32),
    }
    with Deployment(folder) as service, Client(service.url) as client:
        api = psutil.Process(service.api.pid)
        client.put_pool("scenes", task="segmentation", classes=range(CLASSES), auto_select=False)
        upload = peak_megabytes(
            lambda: [api], partial(client.upload_arrays, "scenes", range(images), **grids)
        )
        jobs = [
            peak_megabytes(api.children, partial(client.select, "scenes", strategy=name, batch_size=20))
            for name in STRATEGIES
        ]
    return [str(images), f"{sum(grid.nbytes for grid in grids.values()) / 1e6:,.0f}", upload, *jobs]


def main() -> None:
    rows = []
    for images in SIZES:
        with tempfile.TemporaryDirectory() as folder:
            rows.append(measure(images, Path(folder)))
    print_table(["Images", "Grids, MB", "API, upload", *(f"Worker, `{name}`" for name in STRATEGIES)], rows)


if __name__ == "__main__":
    main()
