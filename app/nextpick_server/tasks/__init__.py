"""The engine's tasks, each with the rules for reading and comparing its kind of label."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cache, partial

from nextpick.tasks import TASK_SPECS, LabelKind, TaskSpec
from nextpick_server.tasks import classes, detection, regression, segmentation, tokens
from nextpick_server.tasks.task import Label, LabelRules

_RULES: dict[LabelKind, LabelRules] = {
    "class": classes.ONE_CLASS,
    "classes": classes.ANY_CLASSES,
    "number": regression.NUMBER,
    "boxes": detection.BOXES,
    "spans": tokens.SPANS,
    "regions": segmentation.REGIONS,
}


@dataclass(frozen=True)
class Task(LabelRules, TaskSpec):
    @property
    def has_classes(self) -> bool:
        return self.label != "number"

    @property
    def has_model(self) -> bool:
        return self.labels_whole_items or self.label == "spans"

    @property
    def has_own_encoder(self) -> bool:
        """Its head reads the items with a `pretrained_model`, and not by their embeddings."""
        return self.label in ("spans", "boxes")

    def classes_in(self, labels: Iterable[Label]) -> list[str]:
        """Each class as often as the labels name it. A label may be None."""
        return [name for label in labels if label is not None for name in self.classes_of(label)]


TASKS = {name: Task(**vars(spec), **vars(_RULES[spec.label])) for name, spec in TASK_SPECS.items()}


@cache
def task_of(name: str, box_unit: str | None) -> Task:
    task = TASKS[name]
    if box_unit is None or task.label != "boxes":
        return task
    return replace(task, check_against=partial(detection.inside_image, box_unit))
