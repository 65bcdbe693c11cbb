"""Checks the report's new topics by simulation: how many are caught, and how many alarms are false?

    python -m benchmarks.new_topics DATA

Each trial leaves one class out of a pool, and uploads 300 items. In a `topic` upload, 20 are of that class.
A `plain` upload has none, and in a `rush` 40 are of one class that the pool knows.
"""

import argparse
from pathlib import Path

import numpy as np
import torch

from benchmarks.report import load
from nextpick_engine.evaluation import new_topics
from nextpick_engine.monitor import Monitor
from nextpick_engine.numerics.space import Space
from nextpick_engine.numerics.storage import array_reader
from nextpick_engine.pool import Floats, Rows

UPLOAD = 300
PLANTED = {"topic": 20, "plain": 0, "rush": 40}


def is_reported(points: Floats, labels: Rows, pool_size: int, kind: str, seed: int) -> bool:
    """A topic counts only if most of the examples that the report would show are of the missing class."""
    rng, missing = np.random.default_rng(seed), seed % (labels.max() + 1)
    old, rest = np.split(rng.permutation(np.flatnonzero(labels != missing)), [pool_size])
    source = np.flatnonzero(labels == missing) if kind == "topic" else rest[labels[rest] == labels[old[0]]]
    planted = rng.permutation(source)[: PLANTED[kind]]
    new = np.concatenate([planted, rest[~np.isin(rest, planted)]])[:UPLOAD]
    space = Space(array_reader(points, torch.device("cpu")), old, Monitor())
    topics = new_topics.find(space, new, old, np.full(len(labels), -1), rng)
    if kind != "topic":
        return bool(topics)
    return any((labels[rows[: new_topics.EXAMPLES]] == missing).mean() > 0.5 for rows in topics)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path, help="folder of NAME.npz files")
    parser.add_argument("--sets", default="banking77,fashion,letter,mnist")
    parser.add_argument("--pool", type=int, default=3000, help="items before the upload")
    parser.add_argument("--trials", type=int, default=77)
    args = parser.parse_args()
    print("| Data | Topics caught | Alarms for a plain upload | Alarms for a rush |\n|---|---|---|---|")
    for name in args.sets.split(","):
        points, labels = load(args.data / f"{name}.npz")
        counts = (
            sum(is_reported(points, labels, args.pool, kind, seed) for seed in range(args.trials))
            for kind in PLANTED
        )
        print(f"| {name} | {' | '.join(f'{count} of {args.trials}' for count in counts)} |", flush=True)


if __name__ == "__main__":
    main()
