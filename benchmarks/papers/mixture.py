"""DW-MALA's Figure 1: picks from a one-dimensional Gaussian mixture whose leftmost mode is small.

The paper's text gives neither the mixture nor the number of picks, so these are ours.
"""

import argparse
from pathlib import Path

import numpy as np
import torch
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy import stats

from benchmarks.papers.fashion import AS_WRITTEN, DWDS, title
from benchmarks.papers.output import print_table, save_figure
from nextpick_engine.monitor import Monitor
from nextpick_engine.numerics import mala
from nextpick_engine.numerics.mixture import Mixture
from nextpick_tools.simulation.dataset import Dataset, make_dataset
from nextpick_tools.simulation.linear import Linear
from nextpick_tools.simulation.rounds import Plan, Step, Trial
from nextpick_tools.simulation.strategy_specs import parse_spec
from nextpick_tools.simulation.summary import estimate

MEANS, WEIGHTS = np.array([-6.0, 1.0, 6.0]), np.array([0.05, 0.6, 0.35])
ITEMS = 1000
PLAN = Plan(batch_size=5, rounds=3, initial=3)
ARMS = ("random", DWDS, "dwds", AS_WRITTEN, "dw-mala")


def draw_pool(seed: int) -> Dataset:
    """An item's label is its mode."""
    rng = np.random.default_rng(seed)
    modes = rng.choice(len(MEANS), ITEMS, p=WEIGHTS)
    points = rng.normal(MEANS[modes])[:, None]
    return make_dataset(points, modes, points, modes)


def draw_density(axes: Axes) -> None:
    """Also checks the sampler against the exact distribution."""
    mixture = Mixture(torch.tensor(MEANS[:, None]).float(), torch.tensor(WEIGHTS).float(), variance=1.0)
    generator = torch.Generator().manual_seed(0)
    drawn, diagnostics = mala.sample(mala.mixture_target(mixture), mixture, 20_000, generator, Monitor())
    samples = drawn[:, 0].numpy()
    gap = stats.kstest(samples, lambda x: stats.norm.cdf(x[:, None], MEANS) @ WEIGHTS).statistic
    print(f"MALA: acceptance {diagnostics.acceptance:.3f}, largest gap from the exact CDF {gap:.3f}\n")
    grid = np.linspace(-10, 10, 400)
    axes.hist(samples, 100, density=True, color="lightsteelblue", label="20,000 MALA samples")
    axes.plot(grid, stats.norm.pdf(grid[:, None], MEANS) @ WEIGHTS, color="black", label="Exact density")
    axes.set_ylabel("Density")
    axes.legend(frameon=False)


def draw_picks(axes: Axes, pool: Dataset, results: dict[str, list[Step]]) -> None:
    for row, steps in enumerate(results.values()):
        for number, (step, marker) in enumerate(zip(steps, "|o^s", strict=True)):
            x = pool.inputs[step.rows, 0]
            label = f"Round {number}" if number else "Labelled at the start"
            height = np.full(len(x), row + (0.2 * (number - 2) if number else 0))
            colour = f"C{number - 1}" if number else "black"
            size = 22 if number else 250
            axes.scatter(x, height, size, colour, marker=marker, alpha=0.7, label=None if row else label)
        axes.axhline(row + 0.5, color="lightgrey", linewidth=0.6)
    axes.set_yticks(range(len(results)), [title(name) for name in results])
    axes.set(xlabel="x", ylim=(len(results) - 0.5, -0.5))
    axes.legend(loc="upper center", bbox_to_anchor=(0.5, -0.17), ncols=4, frameon=False)


def mean_gap(pool: Dataset, steps: list[Step]) -> float:
    """From an item to the nearest labelled one."""
    labelled = pool.inputs[[row for step in steps for row in step.rows]]
    return float(np.abs(pool.inputs - labelled.T).min(axis=1).mean())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--figures", type=Path, default=Path("docs/images"))
    parser.add_argument("--seeds", type=int, default=20)
    options = parser.parse_args()
    pools = [draw_pool(seed) for seed in range(options.seeds)]
    trials = [Trial(pool, Linear(), PLAN, seed) for seed, pool in enumerate(pools)]
    results = {
        spec.name: [list(trial.run(spec.strategy, spec.params)) for trial in trials]
        for spec in map(parse_spec, ARMS)
    }

    figure = Figure(figsize=(8, 5), layout="constrained")
    above, below = figure.subplots(2, sharex=True, height_ratios=(2, 3))
    draw_density(above)
    draw_picks(below, pools[0], {name: runs[0] for name, runs in results.items()})
    save_figure(figure, options.figures, "dw-mala-mixture")

    rows = []
    for name, runs in results.items():
        reached = sum(any(step.histogram[0] for step in steps) for steps in runs)
        gaps = [mean_gap(pool, steps) for pool, steps in zip(pools, runs, strict=True)]
        rows.append([title(name), f"{reached} of {len(runs)}", f"{estimate(gaps):.2f}"])
    print_table(["Strategy", "Runs with a label in the small mode", "Mean distance to a label"], rows)


if __name__ == "__main__":
    main()
