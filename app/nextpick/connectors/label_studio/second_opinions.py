"""Asks for a second opinion through a copy of the task, which goes once it has been answered.

Label Studio serves neither a finished task nor one that the annotator has done, and a copy hides the answers
that there are.
"""

from collections.abc import Sequence
from dataclasses import replace

from nextpick.connectors.label_studio.api import LabelStudio
from nextpick.connectors.label_studio.labels import Labels
from nextpick.connectors.label_studio.tasks import COPY_OF, Task


class Copies:
    def __init__(self, studio: LabelStudio, labels: Labels) -> None:
        self._studio, self._labels = studio, labels
        self.originals: dict[str, str] = {}
        """Maps the id of each copy in the project to that of its original."""

    def note(self, tasks: Sequence[Task]) -> None:
        self.originals |= {task.id: task.copy_of for task in tasks if task.copy_of is not None}

    def of(self, item: str) -> str | None:
        """The copy of a task, which is made if there is none."""
        copy = next((copy for copy, original in self.originals.items() if original == item), None)
        if copy is None and (copy := self._studio.copy_task(item, {COPY_OF: int(item)})):
            self.originals[copy] = item
        return copy

    def collect(self, tasks: Sequence[Task]) -> int:
        """Send the answers on copies, and count those recorded. The pool takes one that comes twice once."""
        done = [task for task in tasks if task.copy_of is not None and (task.labels or task.skipped_by)]
        answered = [replace(task, id=self.originals[task.id]) for task in done]
        entries = [
            {"id": task.id, "annotator": who, "label": label}
            for task in answered
            for who, label in task.labels.items()
        ]
        recorded = sum(self._labels.send([[entry]]) for entry in entries)
        self._labels.send_skips(answered)
        self._delete([task.id for task in done])
        return recorded

    def clear(self) -> None:
        self._delete(list(self.originals))

    def _delete(self, copies: list[str]) -> None:
        for copy in copies:
            self._studio.delete_task(copy)
            del self.originals[copy]
