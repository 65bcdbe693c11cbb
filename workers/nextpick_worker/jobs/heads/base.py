"""What the heads for spans and boxes have in common."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from nextpick.embedders.files import ModelFiles
from nextpick_engine.evaluation import sampling
from nextpick_engine.pool import Floats, Rows
from nextpick_server.store import pinned_models
from nextpick_server.tasks.task import Label
from nextpick_worker.data.readings import Readings, T
from nextpick_worker.data.run import Run
from nextpick_worker.models.embedders.pinned import locate_allowed, locate_exactly


@dataclass(frozen=True)
class Guess:
    """What a head makes of one item."""

    outputs: Mapping[str, Floats]
    """A row for each word or box, by the array's name in the engine's `Pool`."""
    proposal: Label


@dataclass(frozen=True)
class Head:
    """Proposes items' spans or boxes."""

    name: str
    """A pick's `predicted_by` shows it."""
    readings: Readings[Any]
    guess: Callable[[Sequence[Any]], list[Guess]]
    """Turns some of those readings into guesses."""


def model_files(run: Run, field: str) -> ModelFiles | None:
    """Of the pool's pretrained model, or else of its embedder if that reads the field."""
    if name := run.pool.settings.pretrained_model:
        return _pretrained_files(run, name)
    layer = run.reader.layers.get("embedding")
    embedder = layer and layer.meta.get("embedder")
    return locate_exactly(embedder, run.settings) if embedder and embedder["field"] == field else None


def _pretrained_files(run: Run, name: str) -> ModelFiles:
    """A hub's model stays at the commit that the pool first used, on every worker."""
    if Path(name).is_absolute():
        return locate_allowed(name, run.settings)
    revision = run.reader.query(pinned_models.revision, run.pool.id, name)
    if revision is None:
        found = locate_allowed(name, run.settings)
        with run.db.write() as conn:
            revision = pinned_models.pin(conn, run.pool.id, name, found.folder.name)
    return locate_allowed(name, run.settings, revision)


def training_rows(run: Run) -> Rows:
    """In a random order that stays as labels come, so that a sample of too many stays in memory."""
    size, labels = run.pool.row_count, run.reader.labels
    rows = np.flatnonzero(labels.mask() & ~labels.mask("holdout") & run.reader.present)
    return rows[np.argsort(sampling.random_keys(run.pool.settings.seed, "head", size)[rows])]


def read_labelled(readings: Readings[T], rows: Rows, rounds: float = math.inf) -> dict[int, T]:
    with readings.run.monitor.phase("embed"):
        found = readings.read(rows, rounds)
    if len(found) < len(rows):
        readings.run.warnings.append(f"The head read {len(found):,} of {len(rows):,} labelled items.")
    return found
