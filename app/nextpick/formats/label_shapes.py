"""The task that a file's labels show by their shape."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

from pydantic_core import from_json

from nextpick.formats.batch import Batch
from nextpick.formats.own_export import is_own_export
from nextpick.formats.records import BOX_SIDES


def with_task(batch: Batch) -> Batch:
    if "task" in batch.settings or not batch.labels:
        return batch
    own = is_own_export(batch)
    task = next(filter(None, (_task_of(label, own=own) for label in batch.labels)), None)
    return replace(batch, settings=batch.settings | {"task": task}) if task else batch


def _task_of(label: Any, *, own: bool) -> str | None:
    """Only in our `own` exports does a fraction or a list of names tell the task."""
    if isinstance(label, str) and label.startswith(("[{", '["')):
        with suppress(ValueError):
            label = from_json(label)
    if not isinstance(label, list):
        # pandas makes floats of classes such as 0 and 1.
        return "regression" if own and isinstance(label, float) and label % 1 else None
    if label and isinstance(label[0], dict):
        keys = label[0].keys()
        if keys >= {*BOX_SIDES}:
            return "detection" if "label" in keys and "mask" not in keys else "segmentation"
        return "tokens" if keys >= {"start", "end"} else None
    return "multilabel" if own and label else None
