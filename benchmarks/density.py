"""`dw-mala` on a large pool, beside the bare product of its items and samples and beside the exact sum.

    python -m benchmarks.density
    python -m benchmarks.density --mnist DATA/mnist.npz

The pool is synthetic, or MNIST's images and shifted copies of them through a random ReLU layer.
"""

import argparse
import itertools
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from benchmarks.engine import CLOCKS, synthetic_pool
from nextpick_engine.numerics.products import products
from nextpick_engine.pool import Floats
from nextpick_engine.select import select

WIDTH, LABELLED, BATCH, SAMPLES, PRODUCT_ROWS = 384, 1000, 100, 20_000, 20_480


def shifted_digits(path: Path, items: int) -> Floats:
    with np.load(path) as data:
        images = data["images"].reshape(-1, 28, 28)
    layer = np.random.default_rng(0).standard_normal((28 * 28, WIDTH), np.float32)
    shifts = itertools.islice(itertools.product((0, 1, -1), repeat=2), -(-items // len(images)))
    copies = (np.roll(images, shift, (1, 2)).reshape(len(images), -1) for shift in shifts)
    points = np.concatenate([np.maximum(copy.astype(np.float32) @ layer, 0) for copy in copies])[:items]
    return points / np.linalg.norm(points, axis=1, keepdims=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--items", type=int, default=300_000)
    parser.add_argument("--mnist", type=Path)
    parser.add_argument("--clock", choices=CLOCKS, default="wall", help="cpu suits a busy machine")
    args = parser.parse_args()
    clock, pool = CLOCKS[args.clock], synthetic_pool(args.items, WIDTH, LABELLED)
    if args.mnist:
        pool = replace(pool, embeddings=shifted_digits(args.mnist, args.items))
    points = torch.tensor(np.asarray(pool.embeddings)[:PRODUCT_ROWS])
    start = clock()
    for block, part in itertools.product(points.split(512), points[:SAMPLES].split(1024)):
        products(block, part)
    bare = (clock() - start) * len(pool.candidates) / len(points)
    print(f"The bare product, scaled up from {len(points):,} items: {bare:.1f} s", flush=True)
    picks = []
    for density in ("auto", "exact"):
        start = clock()
        ranking = select(pool, "dw-mala", BATCH, params={"density": density})
        seconds = clock() - start
        picks.append({pick.row for pick in ranking.picks})
        print(f"density={density}: {seconds:.1f} s, {seconds / bare:.2f}× the product", flush=True)
    print(f"{len(picks[0] & picks[1])} of {BATCH} picks are the same")


if __name__ == "__main__":
    main()
