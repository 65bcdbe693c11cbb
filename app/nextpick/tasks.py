"""Every task, described once for the engine, the API, the worker and the command line."""

from collections.abc import Mapping
from dataclasses import dataclass
from types import MappingProxyType
from typing import Literal

LabelKind = Literal["class", "classes", "number", "boxes", "spans", "regions"]


@dataclass(frozen=True, kw_only=True)
class TaskSpec:
    name: str
    """Also that of its module under `nextpick_engine.models.tasks`, whose `predict` is the task's head."""
    label: LabelKind
    """What an annotator gives an item. Rules that differ between tasks go by this, not by the name."""
    outputs: frozenset[str]
    """The outputs of a caller's model that a snapshot may carry."""

    @property
    def labels_whole_items(self) -> bool:
        """Only then can a model learn from one embedding for each item."""
        return self.label in ("class", "classes", "number")


def _task(name: str, label: LabelKind, *outputs: str) -> tuple[str, TaskSpec]:
    return name, TaskSpec(name=name, label=label, outputs=frozenset(outputs))


TASK_SPECS: Mapping[str, TaskSpec] = MappingProxyType(
    dict(
        [
            _task("classification", "class", "probabilities"),
            _task("multilabel", "classes", "probabilities"),
            _task("regression", "number", "spread"),
            _task("detection", "boxes", "boxes", "box_probabilities", "box_embeddings"),
            _task("tokens", "spans", "token_probabilities"),
            _task("segmentation", "regions", "cell_probabilities", "cell_embeddings"),
        ]
    )
)
