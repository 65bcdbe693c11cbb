"""The engine's entry point."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import torch

from nextpick_engine.catalog import STRATEGIES, Strategy
from nextpick_engine.catalog.validation import parse_params
from nextpick_engine.checks import checked
from nextpick_engine.context import Context
from nextpick_engine.errors import SelectionError
from nextpick_engine.models.tasks import segmentation
from nextpick_engine.models.tasks.base import Items
from nextpick_engine.monitor import Monitor
from nextpick_engine.picking.fill import fill
from nextpick_engine.pool import Pool
from nextpick_engine.ranking import Ranking

LARGEST_BATCH = 10_000


def select(
    pool: Pool,
    strategy: str,
    batch_size: int,
    *,
    params: Mapping[str, Any] | None = None,
    seed: int = 0,
    device: str = "cpu",
    monitor: Monitor | None = None,
    memory_bytes: int | None = None,
) -> Ranking:
    """Rank up to `batch_size` of the pool's candidates. The same arguments give the same ranking.

    `memory_bytes` bounds the copy of the embeddings that is kept on a GPU. A CPU keeps no copy.
    """
    entry, pool = _look_up(strategy, pool.task), checked(pool)
    options = parse_params(entry, params or {})
    if not 1 <= batch_size <= LARGEST_BATCH:
        raise SelectionError(f"batch_size must be from 1 to {LARGEST_BATCH:,}, not {batch_size}.")
    if has_regions := pool.label_kind == "regions":
        pool = segmentation.open_images(pool)
    if not len(pool.candidates):
        return Ranking([], diagnostics={"probabilities": "none"})
    monitor = monitor or Monitor()
    offered = len(pool.candidates)
    if "scores" in entry.needs:
        pool = _with_scored_candidates(pool, entry)

    def rank(room: int | None) -> Ranking:
        items = Items(pool, torch.device(device), monitor, seed % 2**64, options.aggregate, room)
        context = Context(items, options, batch_size)
        if len(pool.candidates) < offered:
            context.warn("Items without a score were left out.")
        picks = fill(context, entry)
        if has_regions:
            picks = segmentation.with_regions(pool, picks)
        return Ranking(picks, context.warnings, context.diagnostics)

    with monitor.phase("select"), torch.no_grad():
        with suppress(torch.OutOfMemoryError):
            return rank(memory_bytes)
        # Smaller blocks did not help, so the GPU gives up its copy of the embeddings.
        return rank(0)


def _look_up(name: str, task: str) -> Strategy:
    if name not in STRATEGIES:
        raise SelectionError(f"There is no strategy {name!r}. Choose from {', '.join(STRATEGIES)}.")
    if task not in STRATEGIES[name].tasks:
        able = ", ".join(strategy.name for strategy in STRATEGIES.values() if task in strategy.tasks)
        raise SelectionError(f"{name} does not work on a {task} pool. These do: {able}.")
    return STRATEGIES[name]


def _with_scored_candidates(pool: Pool, entry: Strategy) -> Pool:
    """Done before the batch is shared out, so that no group keeps a share for items that it cannot offer."""
    if pool.scores is None or not (scored := np.isfinite(pool.scores[pool.candidates])).any():
        raise SelectionError(
            f"The strategy {entry.name} needs items that have a score, and no candidate has one."
        )
    return replace(pool, candidates=pool.candidates[scored])
