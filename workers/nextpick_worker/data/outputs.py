"""Decides whether a job uses the outputs of the caller's model, and loads them."""

from typing import Any

import numpy as np

from nextpick.tasks import LabelKind
from nextpick_engine.errors import SelectionError
from nextpick_engine.pool import Floats, Mask, Rows
from nextpick_server.store.layers import BY_CLASS, RAGGED
from nextpick_server.store.notices import STAND_IN
from nextpick_worker.data.cache import LayerCopy
from nextpick_worker.data.run import Run

_HEAD_CAN_SUPPLY = ("probabilities", "spread")
# A head trained on a handful of labels is no match for any model, so growth counts from here at least.
_FEWEST_LABELS = 20


def load_outputs(run: Run, candidates: Mask) -> tuple[dict[str, Any], list[str]]:
    """Arrays by their names in the engine's `Pool`, and the classes in the order of their columns."""
    arrays: dict[str, Any] = {}
    classes, size = run.pool.classes, run.pool.row_count
    for kind in sorted(run.pool.task.outputs - {"boxes"}):
        if (copy := _usable(run, kind, candidates)) is None:
            continue
        classes = copy.layer.meta.get("classes", classes)
        if kind in RAGGED:
            arrays[kind] = copy.ragged(size)
        elif kind in _HEAD_CAN_SUPPLY:
            arrays[kind] = _filled(copy, candidates, run.pool.task.label)
        else:
            arrays[kind] = copy.dense(size)
    boxes, embedded = arrays.get("box_probabilities"), arrays.get("box_embeddings")
    if embedded is not None and (boxes is None or not np.array_equal(boxes.counts, embedded.counts)):
        del arrays["box_embeddings"]
        if boxes is not None:
            run.warnings.append("Some boxes have no embedding, so no box embeddings were used.")
    return arrays, classes


def _usable(run: Run, kind: str, candidates: Mask) -> LayerCopy | None:
    source, layer = run.pool.settings.probability_source, run.reader.layers.get(kind)
    insisted = source == "caller" and not kind.endswith("embeddings")
    if layer is None and insisted:
        raise SelectionError(f"The pool has no {kind}, and its probability_source is 'caller'.")
    if layer is None or layer.meta.get("blank") or (source == "head" and kind in _HEAD_CAN_SUPPLY):
        return None
    head_ready = kind in _HEAD_CAN_SUPPLY and not insisted and "embedding" in run.reader.layers
    if kind in BY_CLASS and layer.meta["class_epoch"] != run.pool.class_epoch:
        fault = f"The {kind} are stale: they were made for other classes"
        if insisted or kind in _HEAD_CAN_SUPPLY:
            _set_aside(run, fault, insisted, head_ready)
            return None
        # No head can stand in for boxes or cells, and an old model's doubts are better than none.
        run.warnings.append(f"{fault}.")
    copy = run.reader.copy_of(kind)
    has = copy.has(run.pool.row_count)
    if missing := int((candidates & ~has).sum()):
        fault = f"The {kind} are missing for {missing:,} items"
        if insisted or head_ready or kind not in (*_HEAD_CAN_SUPPLY, *RAGGED):
            _set_aside(run, fault, insisted, head_ready)
            return None
        run.warnings.append(f"{fault}, which count as {'having none' if kind in RAGGED else 'uncertain'}.")
    if stale := _staleness(run, kind, copy.versions[: len(has)][candidates & has]):
        if head_ready:
            _set_aside(run, stale, insisted, head_ready)
            return None
        run.warnings.append(f"{stale}.")
    return copy


def _set_aside(run: Run, fault: str, insisted: bool, head_ready: bool) -> None:
    if insisted:
        raise SelectionError(f"{fault}, and the pool's probability_source is 'caller'. Send new ones.")
    run.warnings.append(f"{fault}, so {STAND_IN if head_ready else 'they were not used'}.")


def _staleness(run: Run, kind: str, versions: Rows) -> str | None:
    if kind.endswith("embeddings") or not len(versions):
        return None
    pool, then = run.pool, run.reader.labelled_count_at(int(versions.min()))
    if pool.labelled_count - then <= pool.settings.stale_share * max(then, _FEWEST_LABELS):
        return None
    return f"The {kind} are stale: they came at {then:,} labels, and there are {pool.labelled_count:,} now"


def _filled(copy: LayerCopy, candidates: Mask, label: LabelKind) -> Floats:
    """The most uncertain value for a candidate that has none, and NaN for any other such row."""
    values, has = copy.dense(len(candidates)), copy.has(len(candidates))
    if has.all():
        return values
    values = values.copy()
    values[~has] = np.nan
    if label == "number":
        values[candidates & ~has] = values[has].max(initial=0)
    else:
        values[candidates & ~has] = 0.5 if label == "classes" else 1 / values.shape[1]
    return values
