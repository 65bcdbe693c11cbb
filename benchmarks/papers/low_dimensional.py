"""Figure 1 of Gilhuber et al. 2022: three diversity heuristics in three spaces, on MNIST."""

from collections.abc import Mapping
from functools import cache
from itertools import product
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray

from benchmarks.papers.experiment import Experiment, arguments, run
from benchmarks.papers.output import print_table, save_figure
from nextpick_tools.simulation.dataset import Dataset
from nextpick_tools.simulation.files import load_dataset
from nextpick_tools.simulation.networks import Mlp
from nextpick_tools.simulation.plots import draw_mean, line_style
from nextpick_tools.simulation.rounds import Plan
from nextpick_tools.simulation.summary import Runs, column, estimate

HEURISTICS = ("kmeans-center", "kcenter-greedy", "kmeans-pp")
SPACES = ("embedding", "probabilities", "pca")
LAST_ROUNDS = 5


@cache
def load_mnist(folder: Path) -> Dataset:
    return load_dataset(folder / "mnist.npz")


MNIST = Experiment("mnist", load_mnist, Mlp(), Plan(batch_size=100, rounds=24, initial=100))
ARMS = ["random", *(f"{heuristic}:space={space}" for heuristic, space in product(HEURISTICS, SPACES))]


def query_seconds(runs: Runs) -> NDArray[np.float64]:
    """Cumulative CPU time, as (seeds, steps)."""
    return np.nancumsum(column(runs, "select_cpu_seconds"), axis=1)


def late_accuracy(runs: Runs) -> NDArray[np.float64]:
    return np.asarray(column(runs, "accuracy")[:, -LAST_ROUNDS:].mean(axis=1))


def draw(results: Mapping[str, Runs]) -> Figure:
    figure = Figure(figsize=(11, 8.5), layout="constrained")
    grid = figure.subplots(3, 3)
    labels = column(results["random"], "labels")[0]
    for heuristic, (by_labels, by_time, cost) in zip(HEURISTICS, grid, strict=True):
        draw_mean(
            by_labels, labels, column(results["random"], "accuracy"), "random", **line_style("random", 0)
        )
        for position, space in enumerate(SPACES):
            runs, style = results[f"{heuristic}:space={space}"], line_style(space, position)
            accuracy, seconds = column(runs, "accuracy"), query_seconds(runs)
            draw_mean(by_labels, labels, accuracy, space, **style)
            draw_mean(by_time, seconds.mean(axis=0), accuracy, space, **style)
            draw_mean(cost, labels, seconds, space, **style)
        by_labels.set(xlabel="Labels", ylabel="Test accuracy (%)", ylim=(70, 98))
        by_time.set(xlabel="Cumulative query time (CPU s)", ylabel="Test accuracy (%)", ylim=(70, 98))
        cost.set(xlabel="Labels", ylabel="Cumulative query time (CPU s)")
        for axes in (by_labels, by_time, cost):
            axes.set_title(heuristic)
    figure.legend(*grid[0, 0].get_legend_handles_labels(), loc="outside upper center", ncols=4, frameon=False)
    return figure


def main() -> None:
    options = arguments(__doc__, "the folder with mnist.npz", seeds=5)
    results = run(MNIST, ARMS, options)
    rows = [["`random`", "", f"{estimate(late_accuracy(results['random'])):.1f}", "", "", ""]]
    for heuristic, space in product(HEURISTICS, SPACES):
        runs, full = results[f"{heuristic}:space={space}"], results[f"{heuristic}:space=embedding"]
        seconds = query_seconds(runs)[:, -1].mean()
        gain = f"{estimate(late_accuracy(runs) - late_accuracy(full)):+.1f}"
        speed = f"{query_seconds(full)[:, -1].mean() / seconds:.1f}×"
        accuracy = f"{estimate(late_accuracy(runs)):.1f}"
        gain, speed = ("", "") if runs is full else (gain, speed)
        rows.append([f"`{heuristic}`", space, accuracy, gain, f"{seconds:.2f}", speed])
    print_table(
        ["Strategy", "Space", "Accuracy", "Against embedding", "Query time (CPU s)", "Faster by"], rows
    )
    save_figure(draw(results), options.figures, "low-dimensional")


if __name__ == "__main__":
    main()
