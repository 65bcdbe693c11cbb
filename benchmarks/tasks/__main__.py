"""Print learning curves as Markdown: python -m benchmarks.tasks DATA --cache FOLDER [--only camvid ...]

Features and finished runs are kept in the cache folder, so a stopped benchmark goes on where it was.
"""

import argparse
import json
import sys
import time
from functools import cache, partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy.stats import sem

from benchmarks.papers.output import print_table
from benchmarks.tasks import bccd, camvid, diabetes, nlupp, wnut17
from benchmarks.tasks.experiment import chooser
from benchmarks.tasks.features import cached

EXPERIMENTS = {
    "camvid": camvid.EXPERIMENT,
    "bccd": bccd.EXPERIMENT,
    "wnut17": wnut17.EXPERIMENT,
    "nlupp": nlupp.EXPERIMENT,
    "diabetes": diabetes.EXPERIMENT,
}
Curves = dict[str, NDArray[np.float64]]
"""By row of the table: (seeds, rounds, 2), what was spent and the metric."""


def run(name: str, rows: list[str], seeds: int, data: Path, folder: Path) -> Curves:
    experiment = EXPERIMENTS[name]
    features = folder / f"{experiment.load.__name__}.npz"
    arrays = cache(lambda: cached(features, partial(experiment.load, data)))

    def curve(row: str, seed: int) -> list[list[float]]:
        path = folder / name / f"{row}-{seed}.json"
        if not path.exists():
            started = time.process_time()
            points = list(experiment.curve(arrays(), chooser(*experiment.rows[row], seed), seed))
            path.parent.mkdir(exist_ok=True)
            path.write_text(json.dumps(points))
            print(f"{name} {row} seed {seed}: {time.process_time() - started:.1f} s", file=sys.stderr)
        return list(json.loads(path.read_text()))

    return {row: np.array([curve(row, seed) for seed in range(seeds)]) for row in rows}


def report(name: str, curves: Curves) -> None:
    """The difference is over the rounds a strategy chose, against the baseline under the same seed."""
    experiment, baseline = EXPERIMENTS[name], next(iter(curves.values()))
    seeds, rounds, _ = baseline.shape
    lines = []
    for row, points in curves.items():
        gains, means = (points - baseline)[:, 1:, 1].mean(1), points.mean(0)
        error = f" ± {sem(gains):.1f}" if seeds > 1 else ""
        gain = "" if points is baseline else f"{gains.mean():+.1f}{error}"
        lines.append([f"`{row}`", *(f"{value:.1f}" for value in means[:, 1]), gain, f"{means[-1, 0]:,.0f}"])
    print(f"## {name}\n{experiment.metric}, {seeds} seeds\n")
    steps = [f"Round {done + 1}" for done in range(rounds)]
    print_table(["Strategy", *steps, "Difference", f"Spent ({experiment.cost})"], lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--cache", type=Path, required=True)
    parser.add_argument("--only", nargs="+", choices=EXPERIMENTS, default=list(EXPERIMENTS))
    parser.add_argument("--strategies", nargs="+", help="these rows only, beside the baseline")
    parser.add_argument("--seeds", type=int)
    options = parser.parse_args()
    for name in options.only:
        experiment = EXPERIMENTS[name]
        baseline, *others = experiment.rows
        rows = [baseline, *(row for row in others if row in (options.strategies or others))]
        curves = run(name, rows, options.seeds or experiment.seeds, options.data, options.cache)
        report(name, curves)


if __name__ == "__main__":
    main()
