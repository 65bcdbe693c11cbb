"""Every task, described once for the engine, the API, the worker and the command line."""

from collections.abc import Mapping
from dataclasses import dataclass
from types import MappingProxyType
from typing import Any, Literal

LabelKind = Literal["class", "classes", "number", "boxes", "spans", "regions"]


@dataclass(frozen=True, kw_only=True)
class TaskSpec:
    name: str
    """It also names the module in `nextpick_engine.models.tasks` whose `predict` is the task's head."""
    label: LabelKind
    """What an annotator gives an item. Rules that differ between tasks go by this, not by the name."""
    outputs: frozenset[str]
    """The outputs of a caller's model that a snapshot may carry."""

    @property
    def labels_whole_items(self) -> bool:
        """Only then can a model learn from one embedding for each item."""
        return self.label in ("class", "classes", "number")

    @property
    def chooses_classes(self) -> bool:
        """A label is a choice of one class, or of any number of them."""
        return self.label in ("class", "classes")

    def classes_of(self, label: Any) -> list[str]:
        if self.label == "class":
            return [label]
        if self.label == "classes":
            return list(label)
        return [] if self.label == "number" else [part["label"] for part in label if "label" in part]


def _task(name: str, label: LabelKind, *outputs: str) -> TaskSpec:
    return TaskSpec(name=name, label=label, outputs=frozenset(outputs))


_SPECS = (
    _task("classification", "class", "probabilities"),
    _task("multilabel", "classes", "probabilities"),
    _task("regression", "number", "spread"),
    _task("detection", "boxes", "boxes", "box_probabilities", "box_embeddings"),
    _task("tokens", "spans", "token_probabilities"),
    _task("segmentation", "regions", "cell_probabilities", "cell_embeddings"),
)
TASK_SPECS: Mapping[str, TaskSpec] = MappingProxyType({spec.name: spec for spec in _SPECS})
