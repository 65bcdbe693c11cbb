"""The boxes of the caller's model as a label for an annotator to correct."""

from dataclasses import replace
from typing import Any

import numpy as np

from nextpick_engine.pool import Floats, Pool, Ragged
from nextpick_server.work.job_kind import Picked
from nextpick_worker.data.labels import as_box
from nextpick_worker.data.run import Run

MOST_BOXES = 300


def with_callers_boxes(run: Run, pool: Pool, picks: list[Picked]) -> list[Picked]:
    probabilities = pool.box_probabilities
    if probabilities is None or (stored := run.reader.copy_of("boxes")) is None:
        return picks
    meta = run.reader.layers["box_probabilities"].meta
    if meta["class_epoch"] != run.pool.class_epoch:
        return picks
    boxes = stored.ragged(run.pool.row_count)

    def proposed(pick: Picked) -> Picked:
        proposal = _likely(_of(boxes, pick.row), _of(probabilities, pick.row), meta["classes"])
        return replace(pick, details=pick.details | {"proposal": proposal, "predicted_by": "caller"})

    return [proposed(pick) for pick in picks]


def _of(ragged: Ragged, row: int) -> Floats:
    return ragged.values[ragged.starts[row] : ragged.starts[row] + ragged.counts[row]]


def _likely(boxes: Floats, probabilities: Floats, classes: list[str]) -> list[dict[str, Any]]:
    """Those whose likeliest class beats the background, the surest first."""
    best = probabilities.max(1, initial=0)
    kept = np.flatnonzero(best > 1 - probabilities.sum(1))
    return [
        as_box(map(_short, boxes[index]))
        | {"label": classes[probabilities[index].argmax()], "confidence": _short(best[index])}
        for index in kept[np.argsort(-best[kept], kind="stable")][:MOST_BOXES]
    ]


def _short(value: np.floating[Any]) -> float:
    """0.1 in single precision would otherwise read 0.10000000149."""
    return float(str(value))
