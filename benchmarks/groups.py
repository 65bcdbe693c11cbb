"""How pure are the groups, against k-means on the vectors?

    python -m benchmarks.groups DATA

`Named` is the share of items that are right when each group takes the class of its most typical item, which
for k-means is the one nearest its centre. `Purity` gives each group its commonest class instead.
"""

import argparse
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from sklearn.cluster import KMeans

from nextpick_engine.groups import find_groups
from nextpick_engine.monitor import Monitor
from nextpick_engine.numerics.space import Space
from nextpick_engine.numerics.storage import array_reader
from nextpick_engine.pool import Floats, Rows


def scores(groups: Rows, typical: Sequence[int], labels: Rows) -> list[float]:
    commonest = sum(np.bincount(labels[groups == group]).max() for group in np.unique(groups))
    return [float((labels[typical][groups] == labels).mean()), commonest / len(labels)]


def trial(points: Floats, labels: Rows, count: int, seed: int) -> list[float]:
    plain, rows = KMeans(count, random_state=seed).fit(points), np.arange(len(points))
    space = Space(array_reader(points, torch.device("cpu")), rows, Monitor())
    ours = find_groups(space, rows, count, np.random.default_rng(seed))
    return [
        *scores(plain.labels_, plain.transform(points).argmin(0), labels),
        *scores(ours.groups, [members[0] for members in ours.members], labels),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path, help="folder of NAME.npz files")
    parser.add_argument("--sets", default="banking77,fashion,letter")
    parser.add_argument("--count", type=int, default=100)
    parser.add_argument("--seeds", type=int, default=5)
    args = parser.parse_args()
    print("| Data | k-means: named | purity | Groups: named | purity |\n|---|---|---|---|---|")
    for name in args.sets.split(","):
        file = np.load(args.data / f"{name}.npz")
        points, labels = file["embeddings"].astype(np.float32), file["labels"].astype(np.int64)
        means = np.mean([trial(points, labels, args.count, seed) for seed in range(args.seeds)], axis=0)
        print(f"| {name} | {' | '.join(f'{mean:.1%}' for mean in means)} |", flush=True)


if __name__ == "__main__":
    main()
