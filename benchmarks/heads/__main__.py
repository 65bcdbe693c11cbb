"""Print the heads' learning curves as Markdown: python -m benchmarks.heads DATA --cache FOLDER

The encoders, heads and strategies are the worker's, and each round reads as many new items as a job does.
"""

import argparse
from functools import partial
from pathlib import Path

import numpy as np
from scipy.stats import sem

from benchmarks.heads import bccd, wnut17
from benchmarks.papers.output import print_table
from benchmarks.tasks.features import cached

SETS = {"wnut17": wnut17, "bccd": bccd}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--cache", type=Path, required=True)
    parser.add_argument("--only", nargs="+", choices=SETS, default=list(SETS))
    parser.add_argument("--seeds", type=int, default=5)
    options = parser.parse_args()
    for name in options.only:
        module = SETS[name]
        arrays = cached(options.cache / f"{name}-raw.npz", partial(module.load, options.data))
        scores = {}
        for row in module.ROWS:
            runs = [
                cached(
                    options.cache / f"{name}-raw" / f"{row}-{seed}.npz",
                    partial(module.curve, arrays, row, seed),
                )
                for seed in range(options.seeds)
            ]
            scores[row] = np.array([np.interp(module.SPENT, run["spent"], run["scores"]) for run in runs])
        lines = []
        for row, own in scores.items():
            gains = (own - scores[module.ROWS[0]]).mean(1)
            gain = f"{gains.mean():+.1f} ± {sem(gains):.1f}" if gains.any() else ""
            lines.append([row, *(f"{score:.1f}" for score in own.mean(0)), gain])
        print_table([name, *(f"{spent:,}" for spent in module.SPENT), "Difference"], lines)


if __name__ == "__main__":
    main()
