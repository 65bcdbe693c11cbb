"""Selection beside its peers, in one process with the same threads.

    python -m benchmarks.selection DATA/mnist.npz
    python -m benchmarks.selection DATA/mnist.npz --rows kmeans-pp,badge --threads 1 --clock cpu

The pool is 50,000 MNIST images through a random ReLU layer of 256 units, at unit length, of which 1,000 are
labelled. The batch is 100. Both sides get the same probabilities, so neither trains a model, and nothing is
kept from one selection to the next. Short runs are repeated, ours with new seeds, and the median counts.
"""

import argparse
import itertools
import statistics
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import faiss
import numpy as np
import torch
from skactiveml.base import SkactivemlClassifier
from skactiveml.pool import Badge, CoreSet
from sklearn.cluster import kmeans_plusplus
from threadpoolctl import threadpool_limits

from benchmarks.engine import CLOCKS, held_megabytes, peak_megabytes
from nextpick_engine.catalog import Params
from nextpick_engine.context import Context
from nextpick_engine.models.tasks.base import Items
from nextpick_engine.monitor import Monitor
from nextpick_engine.numerics.distances import nearest_squared
from nextpick_engine.numerics.products import products
from nextpick_engine.pool import Floats, Pool
from nextpick_engine.select import select
from nextpick_engine.strategies.kmeans_center import cluster
from tests.engine.samples import head_probabilities

ITEMS, WIDTH, LABELLED, BATCH, CLASSES = 50_000, 256, 1000, 100, 10
SAMPLES, KDE_ROWS = 20_000, 8192
REPEAT_SECONDS = 2


@dataclass(frozen=True)
class Bench:
    pool: Pool
    points: Floats
    known: np.ndarray
    """Labels as scikit-activeml takes them: NaN where there is none."""
    clock: Callable[[], float]

    @property
    def unlabelled(self) -> Floats:
        return self.points[LABELLED:]

    def time(self, work: Callable[[], Any]) -> tuple[float, Any]:
        runs: list[float] = []
        while len(runs) < 7 and sum(runs) < REPEAT_SECONDS:
            start = self.clock()
            result = work()
            runs.append(self.clock() - start)
        return statistics.median(runs), result

    def ours(self, name: str) -> tuple[float, list[int]]:
        select(replace(self.pool, candidates=self.pool.candidates[:200]), name, 5)
        seeds = itertools.count()
        seconds, ranking = self.time(lambda: select(self.pool, name, BATCH, seed=next(seeds)))
        return seconds, [pick.row for pick in ranking.picks]

    def inertia(self, centres: Floats) -> float:
        return float(nearest_squared(torch.tensor(self.unlabelled), torch.tensor(centres), Monitor()).sum())


@dataclass(frozen=True)
class Row:
    ours: float
    peer: str
    theirs: float
    note: str = ""


class Precomputed(SkactivemlClassifier):  # type: ignore[misc]
    def __init__(self, probabilities: Floats) -> None:
        super().__init__()
        self.probabilities = probabilities

    def fit(self, *arguments: object) -> "Precomputed":
        return self

    def predict_proba(self, points: Floats) -> Floats:
        return self.probabilities


def load(path: Path, clock: Callable[[], float]) -> Bench:
    with np.load(path) as data:
        pixels, labels = data["images"][:ITEMS].reshape(ITEMS, -1), data["labels"][:ITEMS].astype(np.int64)
    layer = np.random.default_rng(0).standard_normal((pixels.shape[1], WIDTH), np.float32)
    points = np.maximum(pixels.astype(np.float32) @ layer, 0)
    points /= np.linalg.norm(points, axis=1, keepdims=True)
    rows = np.arange(ITEMS)
    pool = Pool(
        candidates=rows[LABELLED:],
        labelled=rows[:LABELLED],
        labels=labels[:LABELLED],
        class_count=CLASSES,
        embeddings=points,
        probabilities=head_probabilities(points, labels, rows[:LABELLED], rows, CLASSES),
    )
    return Bench(pool, points, np.where(rows < LABELLED, labels, np.nan), clock)


def dw_mala(bench: Bench) -> Row:
    monitor, held, start = Monitor(bench.clock), held_megabytes(), bench.clock()
    found = select(bench.pool, "dw-mala", BATCH, monitor=monitor).diagnostics
    ours, kde, megabytes = bench.clock() - start, monitor.seconds["kde"], peak_megabytes() - held
    # Items stand in for the MALA samples, which are as many and as wide.
    samples, points = torch.tensor(bench.points[-SAMPLES:]), torch.tensor(bench.unlabelled)

    def bare_product() -> None:
        for block, tile in itertools.product(points.split(512), samples.split(1024)):
            products(block, tile)

    product, _ = bench.time(bare_product)
    part = points[:KDE_ROWS]
    theirs, _ = bench.time(lambda: plain_kde(part, samples, found["bandwidth"]))
    return Row(
        kde,
        f"`torch.cdist` and `logsumexp` in blocks, scaled up from {KDE_ROWS:,} rows",
        theirs * len(points) / KDE_ROWS,
        f"bare product {product:.2f} s; all of `dw-mala` {ours:.2f} s; {megabytes:.0f} MB beyond the data",
    )


def plain_kde(points: torch.Tensor, samples: torch.Tensor, bandwidth: float) -> torch.Tensor:
    exponents = (torch.cdist(block, samples).square_().div_(-2 * bandwidth**2) for block in points.split(256))
    return torch.cat([block.logsumexp(1) for block in exponents])


def kcenter_greedy(bench: Bench) -> Row:
    ours, picks = bench.ours("kcenter-greedy")
    theirs, expected = bench.time(lambda: CoreSet().query(bench.points, bench.known, batch_size=BATCH))
    same = int(np.sum(expected == picks))
    return Row(ours, "scikit-activeml `CoreSet`", theirs, f"{same} of {BATCH} picks the same, in order")


def kmeans_pp(bench: Bench) -> Row:
    ours, picks = bench.ours("kmeans-pp")
    theirs, (centres, _) = bench.time(
        lambda: kmeans_plusplus(bench.unlabelled, BATCH, n_local_trials=1, random_state=0)
    )
    ratio = bench.inertia(bench.points[picks]) / bench.inertia(centres)
    note = f"inertia of one draw {ratio:.3f}× the peer's"
    return Row(ours, "scikit-learn `kmeans_plusplus`, one trial", theirs, note)


def kmeans_center(bench: Bench) -> Row:
    def train() -> Any:
        peer = faiss.Kmeans(WIDTH, BATCH)
        peer.train(bench.unlabelled)
        return peer.centroids

    ours, _ = bench.ours("kmeans-center")
    theirs, centroids = bench.time(train)
    context = Context(Items(bench.pool, torch.device("cpu"), Monitor()), Params(), BATCH)
    space = context.space()
    centres = cluster(context, space)[2] * space.scale + space.centre
    ratio = bench.inertia(centres.numpy()) / bench.inertia(centroids)
    return Row(ours, "faiss `Kmeans`", theirs, f"inertia {ratio:.3f}× the peer's")


def badge(bench: Bench) -> Row:
    assert bench.pool.probabilities is not None
    model = Precomputed(bench.pool.probabilities[LABELLED:])
    ours, picks = bench.ours("badge")
    theirs, expected = bench.time(
        lambda: Badge(random_state=0).query(bench.points, bench.known, model, fit_clf=False, batch_size=BATCH)
    )
    first = "the same" if picks[0] == expected[0] else "different"
    return Row(ours, "scikit-activeml `Badge`", theirs, f"first pick {first}; the rest are random draws")


ROWS = {
    "dw-mala": dw_mala,
    "kcenter-greedy": kcenter_greedy,
    "kmeans-pp": kmeans_pp,
    "kmeans-center": kmeans_center,
    "badge": badge,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("mnist", type=Path, help="an NPZ file with the arrays images and labels")
    parser.add_argument("--rows", default=",".join(ROWS))
    parser.add_argument("--threads", type=int, default=torch.get_num_threads())
    parser.add_argument("--clock", choices=CLOCKS, default="wall", help="cpu suits a busy machine")
    args = parser.parse_args()
    torch.set_num_threads(args.threads)
    faiss.omp_set_num_threads(args.threads)
    with threadpool_limits(args.threads):
        bench = load(args.mnist, CLOCKS[args.clock])
        print(f"{args.threads} threads, {args.clock} clock\n")
        print("| Ours | Seconds | Peer | Seconds | Times faster | Check |\n|---|---|---|---|---|---|")
        for name in args.rows.split(","):
            row = ROWS[name](bench)
            print(
                f"| `{name}` | {row.ours:.3f} | {row.peer} | {row.theirs:.2f} "
                f"| {row.theirs / row.ours:.1f} | {row.note} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
