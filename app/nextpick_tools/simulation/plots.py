"""Figures of a simulation's results. Needs matplotlib, from the `plots` extra."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import colormaps, rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray

from nextpick_tools.simulation.summary import BASELINE, Runs, column, entropies, estimate, picked

MOST_NAMED_CLASSES = 26


def line_style(name: str, position: int) -> dict[str, Any]:
    """Markers as well as colours tell the lines apart. Random is always black and dashed."""
    if name == BASELINE:
        return {"color": "black", "linestyle": "--"}
    return {"color": colormaps["tab10"](position % 10), "marker": "os^vDP*"[position % 7], "markersize": 3.5}


def draw_mean(axes: Axes, x: NDArray[Any], values: NDArray[Any], label: str, **style: Any) -> None:
    """The mean of `values` (seeds, steps), in a band for its 95% interval."""
    means = values.mean(axis=0)
    margins = np.array([estimate(step).margin or 0.0 for step in values.T])
    (line,) = axes.plot(x, means, label=label, linewidth=1.3, **style)
    # Few seeds make wide bands, which would flatten the lines if they set the limits.
    limits = axes.dataLim.frozen()
    axes.fill_between(x, means - margins, means + margins, color=line.get_color(), alpha=0.1, linewidth=0)
    axes.dataLim.set(limits)
    axes.grid(alpha=0.25)


def save_plots(results: Mapping[str, Runs], classes: Sequence[str], folder: Path) -> None:
    rounds = {name: picked(runs) for name, runs in results.items()}
    # Class names are the user's text, in which a dollar sign starts no formula.
    with rc_context({"text.parse_math": False}):
        figures = {
            "accuracy": _curves(results, partial(column, name="accuracy"), "Test accuracy (%)"),
            "selection-time": _curves(
                rounds, partial(column, name="select_seconds"), "Seconds to select a batch"
            ),
            "batch-entropy": _curves(rounds, entropies, "Class entropy of the batch (nats)"),
            "batch-classes": histograms(rounds, classes),
        }
        for name, figure in figures.items():
            figure.savefig(folder / f"{name}.png", dpi=110)


def histograms(rounds: Mapping[str, Runs], classes: Sequence[str]) -> Figure:
    """For each strategy, each class's share of each batch, averaged over seeds."""
    counts = {name: column(runs, "histogram").mean(axis=0) for name, runs in rounds.items()}
    shares = {name: 100 * each / each.sum(axis=1, keepdims=True) for name, each in counts.items()}
    across = min(len(shares), 4)
    down = -(-len(shares) // across)
    figure = Figure(figsize=(2.6 * across + 2, 3.6 * down), layout="constrained")
    top = max(each.max() for each in shares.values())
    for position, (name, each) in enumerate(shares.items()):
        axes = figure.add_subplot(down, across, position + 1)
        extent = (0.5, len(each) + 0.5, len(classes) - 0.5, -0.5)
        image = axes.imshow(each.T, vmin=0, vmax=top, cmap="Blues", aspect="auto", extent=extent)
        axes.set_title(name.replace(":", "\n"), fontsize="medium")
        axes.set_xlabel("Round")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        if position % across:
            axes.set_yticks([])
        elif len(classes) <= MOST_NAMED_CLASSES:
            axes.set_yticks(range(len(classes)), [each[:20] for each in classes], fontsize="small")
        else:
            axes.set_ylabel("Class, by position in sorted order")
    figure.colorbar(image, ax=figure.axes, label="Share of the batch (%)")
    return figure


def _curves(results: Mapping[str, Runs], values_of: Callable[[Runs], NDArray[Any]], title: str) -> Figure:
    figure = Figure(figsize=(7.5, 4.8), layout="constrained")
    axes = figure.add_subplot(xlabel="Labels", ylabel=title)
    for position, (name, runs) in enumerate(results.items()):
        draw_mean(axes, column(runs, "labels")[0], values_of(runs), name, **line_style(name, position))
    seeds = len(results[BASELINE])
    axes.set_title(f"Mean of {seeds} seeds, with 95% intervals" if seeds > 1 else "One seed")
    figure.legend(loc="outside lower center", ncols=3, fontsize="small", frameon=False)
    return figure
