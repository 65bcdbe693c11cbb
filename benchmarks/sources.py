"""How often the interval of a source's accuracy holds, and how wide it is beside the plain sample's.

    python -m benchmarks.sources stance.csv.gz

The gzipped CSV holds the true `label`, and a model's `suggestion` and `confidence`. Rows with the same `text`
are copies. Each run takes a pool from the rows at random, and labels only a holdout of that pool.
"""

import argparse
import csv
import gzip
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.stats import binomtest

from nextpick.schemas.reports import Estimate
from nextpick_engine.evaluation.pool_means import pool_mean
from nextpick_engine.evaluation.random_samples import Draws

POOLS_AND_HOLDOUTS = ((300, 30), (300, 60), (2000, 100), (2000, 400))


def measure(
    right: NDArray[Any], confidences: NDArray[Any], texts: NDArray[Any], count: int, rng: np.random.Generator
) -> tuple[Estimate, int]:
    """The estimate from that many distinct items, and how many of them the source got right."""
    _, firsts, units = np.unique(texts, return_index=True, return_inverse=True)
    picks = rng.choice(len(firsts), count, replace=False)
    draws = Draws(np.full(len(units), count / len(firsts)), np.isin(units, picks), units)
    values, everywhere = 1.0 * right[firsts][units], np.ones(len(units), bool)
    estimate = pool_mean(values, draws.drawn, everywhere, [(draws, [confidences])])
    assert estimate is not None
    return estimate, int(right[firsts[picks]].sum())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("--runs", type=int, default=1000)
    arguments, rng = parser.parse_args(), np.random.default_rng(0)
    with gzip.open(arguments.file, "rt", encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    right = np.array([row["label"] == row["suggestion"] for row in rows])
    confidences = np.array([float(row["confidence"] or 1) for row in rows])
    texts = np.unique([row.get("text", at) for at, row in enumerate(rows)], return_inverse=True)[1]
    for size, count in POOLS_AND_HOLDOUTS:
        exact = [binomtest(hits, count).proportion_ci() for hits in range(count + 1)]
        found = []
        for _ in range(arguments.runs):
            pool = rng.choice(len(rows), size, replace=False)
            ours, hits = measure(right[pool], confidences[pool], texts[pool], count, rng)
            truth, intervals = right[pool].mean(), ((ours.low, ours.high), exact[hits])
            found.append([(low <= truth <= high, high - low) for low, high in intervals])
        (held, widths), (plain_held, plain_widths) = np.transpose(found, (1, 2, 0))
        print(
            f"{count} of {size}: held {held.mean():.1%}, {widths.mean():.1%} wide. "
            f"Plain: held {plain_held.mean():.1%}, {plain_widths.mean():.1%} wide. "
            f"In 99 of 100 runs at most {np.quantile(widths / plain_widths, 0.99):.2f} times as wide."
        )


if __name__ == "__main__":
    main()
