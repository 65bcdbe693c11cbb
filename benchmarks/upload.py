"""The CPU time of `nextpick upload` and of the service, from a table's CSV file until it is ranked.

    python -m benchmarks.upload --rows 200000

A small upload goes first, so that the service has loaded its libraries.
"""

import argparse
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import psutil

from nextpick_server.core.settings import Settings
from nextpick_worker.runtime.hosting import serving


def table(rows: int) -> pd.DataFrame:
    rng = np.random.default_rng(0)
    numbers = {f"amount {n}": rng.normal(100, 30, rows).round(2) for n in range(4)}
    counts = {f"count {n}": rng.integers(0, 90, rows) for n in range(3)}
    categories = {f"kind {n}": rng.choice([f"value {v}" for v in range(n)], rows) for n in (3, 6, 12, 30)}
    days = np.datetime64("2024-01-01") + rng.integers(0, 700, rows)
    return pd.DataFrame(
        {"id": [f"r{n}" for n in range(rows)]} | numbers | counts | categories | {"day": days}
    )


def cpu_seconds() -> np.ndarray:
    """Of the commands that have ended, of the API and of its worker."""
    ended = resource.getrusage(resource.RUSAGE_CHILDREN)
    worker = sum(sum(child.cpu_times()[:2]) for child in psutil.Process().children(recursive=True))
    return np.array([ended.ru_utime + ended.ru_stime, time.process_time(), worker])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--rows", type=int, default=200_000)
    given = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as folder,
        serving(Settings.model_construct(data_dir=Path(folder), log_level="warning")) as url,
    ):
        for rows in (500, given.rows):
            table(rows).to_csv(path := Path(folder, "table.csv"), index=False)
            before = cpu_seconds()
            command = ["upload", str(path), "--pool", f"table-{rows}", "--url", url]
            subprocess.run([sys.executable, "-m", "nextpick", *command], check=True, capture_output=True)
        spent = cpu_seconds() - before
    print("command {:.1f} s, API {:.1f} s, worker {:.1f} s, together {:.1f} s".format(*spent, spent.sum()))


if __name__ == "__main__":
    main()
