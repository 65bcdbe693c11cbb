"""The stand-in for DW-MALA's CIFAR-10 and VGG16: Fashion-MNIST at half size and a two-stage network.

As in the paper, the first labels and each batch are 2% of the pool.
"""

import argparse
import gzip
from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import NDArray

from benchmarks.papers.experiment import Experiment, arguments
from nextpick_tools.simulation.dataset import Dataset, make_dataset
from nextpick_tools.simulation.networks import Vgg
from nextpick_tools.simulation.plots import line_style
from nextpick_tools.simulation.rounds import Plan
from nextpick_tools.simulation.summary import Runs, column

CLASSES = ("T-shirt", "Trouser", "Pullover", "Dress", "Coat", "Sandal", "Shirt", "Sneaker", "Bag", "Boot")
AS_WRITTEN = "dw-mala:batch=top_k:bandwidth=1"
DWDS = "dwds:batch=top_k"
TITLES = {
    AS_WRITTEN: "dw-mala as written",
    "dw-mala": "dw-mala, our defaults",
    DWDS: "dwds, top-k",
    "dwds": "dwds, greedy",
}


@cache
def load_fashion(folder: Path) -> Dataset:
    def read(name: str, header_bytes: int) -> NDArray[np.uint8]:
        content = gzip.decompress((folder / f"{name}-ubyte.gz").read_bytes())
        return np.frombuffer(content, np.uint8, offset=header_bytes)

    def halved(part: str) -> NDArray[np.float32]:
        return np.asarray(read(f"{part}-images-idx3", 16).reshape(-1, 14, 2, 14, 2).mean((2, 4), np.float32))

    return make_dataset(
        halved("train"), read("train-labels-idx1", 8), halved("t10k"), read("t10k-labels-idx1", 8)
    )


NETWORK = Vgg(epochs=12, channels=(8, 16))
PLAN = Plan(batch_size=100, rounds=4, initial=100, pool_size=5000)
BALANCED = Experiment("balanced", load_fashion, NETWORK, PLAN)
LONG_TAIL = replace(BALANCED, name="long-tail", plan=replace(PLAN, imbalance="long-tail"))
STEP = replace(BALANCED, name="step", plan=replace(PLAN, imbalance="step"))


def fashion_arguments(description: str | None) -> argparse.Namespace:
    return arguments(description, "the folder with Fashion-MNIST's four .gz files", seeds=3)


def title(arm: str) -> str:
    return TITLES.get(arm, arm)


def draw_accuracy(axes: Axes, results: Mapping[str, Runs]) -> None:
    """Means only: so many bands would hide the lines, and the tables have the intervals."""
    for position, (name, runs) in enumerate(results.items()):
        labels = column(runs, "labels")[0]
        axes.plot(labels, column(runs, "accuracy").mean(0), label=title(name), **line_style(name, position))
    axes.grid(alpha=0.25)
    axes.set(xlabel="Labels", ylabel="Test accuracy (%)", xticks=labels)
