"""What the five experiments share: their form, and the small network that each round trains afresh."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import torch
from torch import Tensor, nn

from benchmarks.tasks.features import Arrays
from nextpick_engine.pool import Pool, Rows
from nextpick_engine.ranking import Pick
from nextpick_engine.select import select

HIDDEN = 64


class Choose(Protocol):
    """One round of the strategy under test. `params` join the strategy's own."""

    def __call__(self, pool: Pool, batch_size: int, **params: Any) -> list[Pick]: ...


@dataclass(frozen=True)
class Experiment:
    load: Callable[[Path], Arrays]
    curve: Callable[[Arrays, Choose, int], Iterator[tuple[float, float]]]
    """For a seed, what has been spent and the test metric after each round. The first labels are random
    and depend on the seed alone, so runs of one seed can be compared in pairs."""
    metric: str
    cost: str
    seeds: int
    rows: Mapping[str, tuple[str, dict[str, Any]]]
    """Strategies and their parameters, by the name in the table. The first is the baseline."""


def chooser(strategy: str, fixed: dict[str, Any], seed: int) -> Choose:
    rounds = count(1000 * seed)

    def choose(pool: Pool, batch_size: int, **params: Any) -> list[Pick]:
        return select(pool, strategy, batch_size, params=fixed | params, seed=next(rounds)).picks

    return choose


def plain(*strategies: str) -> dict[str, tuple[str, dict[str, Any]]]:
    return {name: (name, {}) for name in strategies}


def first_labels(items: int, size: int, seed: int) -> Rows:
    return np.sort(np.random.default_rng(seed).choice(items, size, replace=False))


def with_picks(labelled: Rows, picks: list[Pick]) -> Rows:
    return np.union1d(labelled, [pick.row for pick in picks]).astype(np.int64)


def unlabelled(items: int, labelled: Rows) -> Rows:
    return np.setdiff1d(np.arange(items), labelled)


def train(
    inputs: Tensor,
    outputs: int,
    loss: Callable[[Tensor, Tensor], Tensor],
    seed: int,
    *,
    steps: int = 300,
    batch: int = 256,
    chances: Tensor | None = None,
) -> nn.Sequential:
    """Fit one hidden layer by Adam. `loss` gets the outputs and the rows of a batch drawn by `chances`."""
    torch.manual_seed(seed)
    network = nn.Sequential(nn.Linear(inputs.shape[1], HIDDEN), nn.ReLU(), nn.Linear(HIDDEN, outputs))
    optimiser = torch.optim.AdamW(network.parameters(), fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 0.02, total_steps=steps)
    chances = torch.ones(len(inputs)) if chances is None else chances
    for rows in torch.multinomial(chances, steps * batch, replacement=True).view(steps, -1):
        optimiser.zero_grad()
        loss(network(inputs[rows]), rows).backward()
        optimiser.step()
        schedule.step()
    return network.requires_grad_(False)
