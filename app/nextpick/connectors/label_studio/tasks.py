"""A task of Label Studio, as far as it concerns a pool."""

import hashlib
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from nextpick.connectors.label_studio.config import Control
from nextpick.connectors.label_studio.preannotations import Preannotation, read_preannotation

ANNOTATOR_PREFIX = "label-studio:"
"""Marks the labels that the connector has sent, which are the only ones that it ever retracts."""

COPY_OF = "nextpick_second_opinion_on"
"""The field of a task's data that makes it a copy of the task with that id."""

Warn = Callable[[str], None]


@dataclass(frozen=True)
class Task:
    id: str
    shown: str
    finished: bool
    """Label Studio will not serve it again."""
    versions: set[str | None]
    """The model versions of its predictions."""
    own: Preannotation | None
    labels: dict[str, Any]
    """By annotator, in the order of their last changes."""
    skipped_by: set[str]
    copy_of: str | None = None

    @property
    def digest(self) -> str:
        return digest_of(self.shown)


def digest_of(text: str, size: int = 12) -> str:
    return hashlib.blake2b(text.encode(), digest_size=size).hexdigest()


def read_task(task: Mapping[str, Any], control: Control, version: str, warn: Warn) -> Task:
    """`version` is the model version whose predictions the project has chosen to show."""
    labels: dict[str, Any] = {}
    skipped_by = set()
    for annotation in sorted(task["annotations"], key=lambda found: (found["updated_at"], found["id"])):
        annotator = _annotator(annotation)
        try:
            label = None if annotation["was_cancelled"] else control.label(annotation["result"] or [])
        # Label Studio stores whatever result its API is given.
        except (KeyError, TypeError, ValueError, AttributeError):
            warn(f"Task {task['id']}: annotation {annotation['id']} does not fit the tag {control.name!r}.")
            continue
        if label is None:
            skipped_by.add(annotator)
        else:
            labels.pop(annotator, None)
            labels[annotator] = label
    return Task(
        id=str(task["id"]),
        # JSON can hold half of a surrogate pair, and a pool cannot.
        shown=control.shown(task["data"]).encode(errors="replace").decode(),
        finished=task["is_labeled"],
        versions={prediction["model_version"] for prediction in task["predictions"]},
        own=read_preannotation(task["predictions"], version, control),
        labels=labels,
        skipped_by=skipped_by - labels.keys(),
        copy_of=str(task["data"][COPY_OF]) if COPY_OF in task["data"] else None,
    )


def _annotator(annotation: Mapping[str, Any]) -> str:
    """`created_username` is "NAME EMAIL, ID". Unlike the list of users, it names those who have left."""
    email = re.search(r"(\S{1,180}), \d+$", annotation.get("created_username") or "")
    return f"{ANNOTATOR_PREFIX}{email[1] if email else annotation['completed_by']}"
