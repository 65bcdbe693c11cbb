"""Has a strategy rank a shortlist by a head's uncertainty, and gives each pick the head's proposal."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from nextpick_engine.catalog import STRATEGIES
from nextpick_engine.errors import SelectionError
from nextpick_engine.pool import Floats, Pool, Ragged, Rows
from nextpick_engine.ranking import Ranking
from nextpick_server.core.sql import slices
from nextpick_server.work.job_kind import Picked
from nextpick_worker.data.run import Run
from nextpick_worker.jobs.heads import boxes, spans
from nextpick_worker.jobs.heads.base import Guess, Head

_LOADERS: dict[str, Callable[[Run], Head | None]] = {"spans": spans.load_head, "boxes": boxes.load_head}
_GPU_ITEMS = 32
"""Guessed at once. A CPU gains nothing from batches."""


def load_head(run: Run, pool: Pool) -> Head | None:
    """The caller's own outputs come first, unless the pool's `probability_source` is `head`."""
    load, source = _LOADERS.get(run.pool.task.label), run.pool.settings.probability_source
    has_own = pool.token_probabilities is not None or pool.box_probabilities is not None
    if load is None or (has_own and source != "head") or not len(pool.candidates):
        return None
    try:
        return load(run)
    except SelectionError as error:
        run.warnings.append(f"No {run.pool.task.label} are proposed. {error}")
        return None


def rank(run: Run, head: Head, pool: Pool, wanted: int, select: Callable[[Pool], Ranking]) -> Ranking:
    strategy = STRATEGIES[run.job.strategy or "auto"]
    by_class = run.job.params.get("balance_by") == "predicted_class"
    if not (strategy.name == "auto" or "probabilities" in strategy.needs or by_class):
        return select(pool)
    guesses = _guesses(run, head, _in_order_of_reading(run, head, pool), rounds=1, at_least=2 * wanted)
    rows, total = np.sort(np.fromiter(guesses, np.int64)), len(pool.candidates)
    if len(rows) < min(wanted, total):
        run.warnings.append(f"The head could read only {len(rows):,} items, so it did not rank the batch.")
        return select(pool)
    if run.pool.task.label == "boxes" or strategy.name == "auto":
        guesses |= _guesses(run, head, np.concatenate([pool.labelled, pool.pending]), rounds=0)
    size = run.pool.row_count
    names = next(iter(guesses.values())).outputs
    outputs: dict[str, Any] = {"box_embeddings": None}
    for name in names:
        outputs[name] = ragged({row: one.outputs[name] for row, one in guesses.items()}, size)
    # A budget would otherwise count items until the first span is labelled, and words from then on.
    costs = np.ones(size, np.float32) if pool.costs is None else np.nan_to_num(pool.costs, nan=1)
    ranking = select(replace(pool, candidates=rows, costs=costs, **outputs))
    if ranking.diagnostics["probabilities"] == "caller":
        ranking.diagnostics["probabilities"] = "head"
    if len(rows) < total:
        ranking.diagnostics.setdefault("sample", {})["shortlist"] = {"used": len(rows), "of": total}
    return ranking


def add_proposals(run: Run, head: Head, picks: list[Picked]) -> None:
    guesses = _guesses(run, head, np.array([pick.row for pick in picks], np.int64), rounds=1)
    for pick in picks:
        if guess := guesses.get(pick.row):
            pick.details.update(proposal=guess.proposal, predicted_by=head.name)


def _in_order_of_reading(run: Run, head: Head, pool: Pool) -> Rows:
    """New rows first, so that the shortlist moves on when memory is full. Groups to balance take turns."""
    rows = np.random.default_rng(run.job.seed).permutation(pool.candidates)
    if pool.groups is not None:
        rows = rows[np.argsort(pool.groups[rows], kind="stable")]
        turn = np.arange(len(rows)) - np.searchsorted(pool.groups[rows], pool.groups[rows])
        rows = rows[np.argsort(turn, kind="stable")]
    return rows[np.argsort(head.readings.are_kept(rows), kind="stable")]


def _guesses(run: Run, head: Head, rows: Rows, rounds: float, at_least: int = 0) -> dict[int, Guess]:
    with run.monitor.phase("embed"):
        readings = head.readings.read(rows, rounds, at_least)
    guesses: dict[int, Guess] = {}
    for some in slices(list(readings), 1 if run.device == "cpu" else _GPU_ITEMS):
        run.monitor.tick()
        guesses.update(zip(some, head.guess([readings[row] for row in some]), strict=True))
    return guesses


def ragged(by_row: Mapping[int, Floats], size: int) -> Ragged:
    starts, counts = np.zeros((2, size), np.int64)
    rows = list(by_row)
    counts[rows] = [len(values) for values in by_row.values()]
    starts[rows] = counts[rows].cumsum() - counts[rows]
    return Ragged(np.concatenate(list(by_row.values())), starts, counts)
