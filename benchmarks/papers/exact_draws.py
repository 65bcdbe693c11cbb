"""What MALA adds to DW-MALA over exact draws from the mixture at which its chains start."""

from functools import partial
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import torch

from benchmarks.papers.experiment import Experiment, arguments, run
from benchmarks.papers.output import print_table
from nextpick_engine.numerics import mala
from nextpick_engine.numerics.mixture import Mixture
from nextpick_tools.simulation.dataset import Dataset, make_dataset
from nextpick_tools.simulation.linear import Linear
from nextpick_tools.simulation.rounds import Plan
from nextpick_tools.simulation.summary import column, estimate, paired_gain, picked

SETS = ("banking77", "letter", "fashion")
PLAN = Plan(batch_size=75, rounds=3, pool_size=3000)


def exact_draws(
    target: mala.Target, mixture: Mixture, count: int, generator: torch.Generator, *_: Any, **__: Any
) -> tuple[torch.Tensor, mala.Diagnostics]:
    """Stands in for `mala.sample`."""
    means = mixture.draw_means(count, generator)
    draws = means + mixture.variance**0.5 * torch.randn(means.shape, generator=generator)
    return draws, mala.Diagnostics(1, 1, 0, 1, count, count)


def load(name: str, folder: Path) -> Dataset:
    with np.load(folder / f"{name}.npz") as data:
        return make_dataset(
            *(data[key] for key in ("embeddings", "labels", "test_embeddings", "test_labels"))
        )


def main() -> None:
    options = arguments(__doc__, "the folder with banking77.npz, letter.npz and fashion.npz", seeds=8)
    rows = []
    for name in SETS:
        chains, draws = (
            Experiment(f"{name} {sampler}", partial(load, name), Linear(), PLAN)
            for sampler in ("mala", "exact")
        )
        ours = run(chains, ["dw-mala"], options)["dw-mala"]
        with mock.patch.object(mala, "sample", exact_draws):
            plain = run(draws, ["dw-mala"], options)["dw-mala"]
        seconds = [column(picked(runs), "select_cpu_seconds").mean() for runs in (ours, plain)]
        accuracy = estimate(column(picked(plain), "accuracy").mean(axis=1))
        rows.append(
            [name, f"{accuracy:.1f}", f"{paired_gain(ours, plain):+.1f}", f"{seconds[0] / seconds[1]:.1f}×"]
        )
    print_table(["Data", "Accuracy with exact draws", "MALA adds", "MALA's time"], rows)


if __name__ == "__main__":
    main()
