"""Time and memory of each strategy on synthetic pools of several sizes. Needs only Linux, torch and numpy.

    python -m benchmarks.engine --items 100000,1000000
    PYTHONPATH=app:workers python -m benchmarks.engine --device cuda --strategies auto,dw-mala

No probabilities are given, so the times include training the built-in head where a strategy needs it.
"""

import argparse
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from nextpick_engine.catalog import STRATEGIES
from nextpick_engine.pool import Pool
from nextpick_engine.select import select

CLASSES = 20
MEGABYTE = 10**6
CLOCKS: dict[str, Callable[[], float]] = {"wall": time.perf_counter, "cpu": time.process_time}


def peak_megabytes(device: str = "cpu") -> float:
    """The most memory held since the last call."""
    if device != "cpu":
        peak = torch.cuda.max_memory_allocated(device)
        torch.cuda.reset_peak_memory_stats(device)
        return peak / MEGABYTE
    peak = 1024 * int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])
    Path("/proc/self/clear_refs").write_text("5")
    return peak / MEGABYTE


def held_megabytes(device: str = "cpu") -> float:
    peak_megabytes(device)
    return peak_megabytes(device)


def synthetic_pool(items: int, dimensions: int, labelled: int) -> Pool:
    """Ten overlapping Gaussian clusters for each class."""
    rng = np.random.default_rng(0)
    centres = 0.5 * rng.standard_normal((10 * CLASSES, dimensions), np.float32)
    clusters = rng.integers(len(centres), size=items)
    embeddings = rng.standard_normal((items, dimensions), np.float32)
    for start in range(0, items, 10_000):
        embeddings[start : start + 10_000] += centres[clusters[start : start + 10_000]]
    return Pool(
        candidates=np.arange(labelled, items),
        labelled=np.arange(labelled),
        labels=clusters[:labelled] % CLASSES,
        class_count=CLASSES,
        embeddings=embeddings,
        scores=rng.random(items, np.float32),
        embeddings_key="synthetic",
    )


def parse_arguments(arguments: list[str] | None) -> argparse.Namespace:
    every = [name for name, strategy in STRATEGIES.items() if "classification" in strategy.tasks]
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--items", default="100000", help="pool sizes, with commas between")
    parser.add_argument("--dimensions", type=int, default=384)
    parser.add_argument("--labelled", type=int, default=1000)
    parser.add_argument("--batch", type=int, default=100)
    parser.add_argument("--strategies", default=",".join(every))
    parser.add_argument("--clock", choices=CLOCKS, default="wall", help="cpu suits a busy machine")
    return parser.parse_args(arguments)


def main(arguments: list[str] | None = None) -> None:
    args = parse_arguments(arguments)
    sizes, clock = sorted(map(int, args.items.split(","))), CLOCKS[args.clock]
    pool = synthetic_pool(sizes[-1], args.dimensions, args.labelled)

    def first(items: int) -> Pool:
        return replace(pool, candidates=pool.candidates[: items - args.labelled])

    # This puts the pool on a GPU. From here on, whatever a strategy leaves behind counts against the next.
    select(first(args.labelled + 200), "coreset", 5, device=args.device)
    held = held_megabytes(args.device)
    print(
        f"{args.dimensions} dimensions, {args.labelled:,} labelled, batch {args.batch:,}, "
        f"{args.device}, {torch.get_num_threads()} threads, {args.clock} clock\n"
    )
    print(
        f"| Strategy | {' | '.join(f'{size:,} items, s' for size in sizes)} | MB beyond the data | Sample |"
    )
    print("|---" * (len(sizes) + 3) + "|")
    for name in args.strategies.split(","):
        # A small run first pays for imports.
        select(first(args.labelled + 200), name, 5, device=args.device)
        cells = []
        for size in sizes:
            start = clock()
            ranking = select(first(size), name, args.batch, seed=size, device=args.device)
            cells.append(f"{clock() - start:.2f}")
        cells.append(f"{peak_megabytes(args.device) - held:.0f}")
        samples = ranking.diagnostics.get("sample", {})
        cells.append(", ".join(f"{sample['used']:,} {kind}" for kind, sample in samples.items()))
        print(f"| `{name}` | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
