"""Keeps a pool's items equal to a project's tasks."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any

from nextpick.client import Client
from nextpick.client.errors import Invalid
from nextpick.connectors.label_studio.api import LabelStudio, LabelStudioDown, LabelStudioError
from nextpick.connectors.label_studio.tasks import Task, Warn
from nextpick.formats.limits import DEFAULT_LIMITS
from nextpick.images import UnusableImage, inline_image, unpack_data_uri

# What is fetched is kept, should a long first sync of images be cut short.
_SNAPSHOT_ITEMS = {"text": 100_000, "image": 1000}
# JSON takes up to six bytes for a character.
_LONGEST_TEXT = DEFAULT_LIMITS.data_bytes // 6 - 10


class Items:
    def __init__(self, studio: LabelStudio, client: Client, pool: str, project: str, warn: Warn) -> None:
        """`project` tells this project from every other, also in another Label Studio."""
        self._studio, self._client, self._pool, self._project, self._warn = (
            studio,
            client,
            pool,
            project,
            warn,
        )
        self._digests: dict[str, str | None] = {}
        self._present: set[str] = set()
        self._load()

    def __contains__(self, item: str) -> bool:
        return item in self._digests

    def _load(self) -> None:
        found = list(self._client.items(self._pool, with_data=False))
        marks = {(item.metadata or {}).get("label_studio_project") for item in found}
        if found and marks - {None} != {self._project}:
            raise LabelStudioError(
                f"The pool {self._pool!r} holds items that are not this project's. Name another with --pool."
            )
        self._digests = {item.id: (item.metadata or {}).get("label_studio_digest") for item in found}
        self._present = {item.id for item in found if item.in_pool}

    def update(self, tasks: Sequence[Task], field: str) -> int:
        """Send the tasks that are new or changed, and count them. The service leaves erased ones out."""
        due = [
            task for task in tasks if task.id not in self._present or self._digests[task.id] != task.digest
        ]
        sent, step = 0, _SNAPSHOT_ITEMS[field]
        for start in range(0, len(due), step):
            some = due[start : start + step]
            try:
                snapshot = self._client.upload(self._pool, self._as_items(some, field))
            except Invalid as refusal:
                # In a pool with the caller's own embeddings, new items have to come from the caller.
                if refusal.code != "unknown_item":
                    raise
                self._warn(f"New and changed tasks were left out. {refusal}")
                continue
            sent += snapshot.added + snapshot.updated
            self._digests |= {task.id: task.digest for task in some}
            self._present |= {task.id for task in some}
            if snapshot.erased:
                self._load()
        return sent

    def keep_only(self, tasks: Collection[str]) -> int:
        """Take the items of deleted tasks out of the pool, and count them. Their labels stay."""
        staying = self._present.intersection(tasks)
        if not staying or staying == self._present:
            return 0
        snapshot = self._client.upload(self._pool, ({"id": item} for item in staying), mode="replace")
        self._present = staying
        return snapshot.removed

    def _as_items(self, tasks: Sequence[Task], field: str) -> Iterator[dict[str, Any]]:
        for task in tasks:
            value, digest = (
                self._image(task) if field == "image" else (task.shown[:_LONGEST_TEXT], task.digest)
            )
            metadata = {"label_studio_project": self._project, "label_studio_digest": digest}
            yield {"id": task.id, "data": {field: value}, "metadata": metadata}

    def _image(self, task: Task) -> tuple[str, str]:
        """Workers have no token, so a file that Label Studio keeps goes inline."""
        try:
            if task.shown.startswith("data:"):
                return inline_image(unpack_data_uri(task.shown)), task.digest
            if (url := self._studio.own_file(task.shown)) is not None:
                return inline_image(self._studio.download(url)), task.digest
            return task.shown[:_LONGEST_TEXT], task.digest
        except LabelStudioDown:
            raise
        except (LabelStudioError, UnusableImage) as error:
            self._warn(f"Task {task.id}: {error}")
            # With no digest, it is tried again when all tasks are next read.
            return "", ""
