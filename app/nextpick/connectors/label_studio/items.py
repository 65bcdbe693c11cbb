"""Keeps a pool's items equal to a project's tasks."""

import json
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from nextpick.batching import batched
from nextpick.client import Client
from nextpick.client.errors import Conflict, Invalid
from nextpick.connectors.label_studio.api import LabelStudio, LabelStudioDown, LabelStudioError
from nextpick.connectors.label_studio.tasks import Task, Warn, digest_of
from nextpick.formats.limits import DEFAULT_LIMITS
from nextpick.images import UnusableImage, image_data, unpack_data_uri
from nextpick.schemas.snapshots import Changed, Snapshot

# What is fetched is kept, should a long first sync of images be cut short.
_SNAPSHOT_ITEMS = {"text": 100_000, "image": 1000}
# JSON takes up to six bytes for a character.
_LONGEST_TEXT = DEFAULT_LIMITS.data_bytes // 6 - 10


class Items:
    def __init__(
        self, studio: LabelStudio, client: Client, pool: str, project: str, changed: Changed, warn: Warn
    ) -> None:
        """`project` tells this project from every other, also in another Label Studio."""
        self._studio, self._client, self._pool = studio, client, pool
        self._project, self._changed, self._warn = project, changed, warn
        self._digests: dict[str, str | None] = {}
        self._metadata: dict[str, dict[str, Any]] = {}
        self._present: set[str] = set()
        self._replaced: set[str] = set()
        """Tasks that show something else than their labelled items. Their annotations are not about those."""
        self._load()

    def __contains__(self, item: str) -> bool:
        return item in self._digests and item not in self._replaced

    def _load(self) -> None:
        found = list(self._client.items(self._pool, with_data=False))
        projects = {(item.metadata or {}).get("label_studio_project") for item in found}
        if found and projects - {None} != {self._project}:
            raise LabelStudioError(
                f"The pool {self._pool!r} holds items that are not this project's. Name another with --pool."
            )
        self._metadata = {item.id: item.metadata or {} for item in found}
        self._digests = {item: known.get("label_studio_digest") for item, known in self._metadata.items()}
        self._present = {item.id for item in found if item.in_pool}

    def update(self, tasks: Sequence[Task], field: str) -> int:
        """Send the tasks that are new or changed, and count them. The service leaves erased ones out."""
        self._replaced -= {task.id for task in tasks}
        due = [
            task for task in tasks if task.id not in self._present or self._digests[task.id] != task.digest
        ]
        sent = 0
        for batch in batched(due, _SNAPSHOT_ITEMS[field]):
            some = [self._as_item(task, field) for task in batch]
            try:
                snapshot, some = self._upload(some)
            except Invalid as refusal:
                # In a pool with the caller's own embeddings, new items have to come from the caller.
                if refusal.code != "unknown_item":
                    raise
                self._warn(f"New and changed tasks were left out. {refusal}")
                continue
            sent += snapshot.added + snapshot.updated
            self._digests |= {task.id: task.digest for task in batch if task.id not in self._replaced}
            self._metadata |= {item["id"]: item["metadata"] for item in some}
            self._present |= {item["id"] for item in some}
            if snapshot.erased:
                self._load()
        return sent

    def _upload(self, items: list[dict[str, Any]]) -> tuple[Snapshot, list[dict[str, Any]]]:
        """Also returns those that went in: a task that is refused must not hold up the others."""
        while True:
            try:
                return self._client.upload(self._pool, items, changed=self._changed), items
            except Conflict as refusal:
                if refusal.code != "item_changed":
                    raise
                self._replaced.update(ids := refusal.problem["items"])
                items = [item for item in items if item["id"] not in self._replaced]
                self._warn(
                    f"Labelled tasks now show something else, and are left out: {', '.join(ids[:10])}. "
                    "Sync once with --changed relabel or --changed keep_labels."
                )

    def keep_only(self, tasks: Collection[str]) -> int:
        """Take the items of deleted tasks out of the pool, and count them. Their labels stay."""
        staying = self._present.intersection(tasks)
        if not staying or staying == self._present:
            return 0
        snapshot = self._client.upload(self._pool, ({"id": item} for item in staying), mode="replace")
        self._present = staying
        return snapshot.removed

    def send_outputs(self, outputs: Mapping[str, dict[str, Any]], classes: list[str]) -> None:
        """It sends only those that changed: sent again, an old model's output would pass for a new one's."""
        due = {}
        for item in self._present.intersection(outputs):
            digest = digest_of(json.dumps([outputs[item], classes]))
            if self._metadata[item].get("label_studio_output") != digest:
                due[item] = self._metadata[item] | {"label_studio_output": digest}
        if not due:
            return
        items = ({"id": item, "metadata": metadata} | outputs[item] for item, metadata in due.items())
        try:
            self._client.upload(self._pool, items)
        except Invalid as refusal:
            self._warn(f"The predictions' scores were not read. {refusal}")
        self._metadata |= due

    def _as_item(self, task: Task, field: str) -> dict[str, Any]:
        data, digest = {field: task.shown[:_LONGEST_TEXT]}, task.digest
        try:
            data = (field == "image" and self._image(task.shown)) or data
        except LabelStudioDown:
            raise
        except (LabelStudioError, UnusableImage) as error:
            self._warn(f"Task {task.id}: {error}")
            # With no digest, it is tried again when all tasks are next read.
            digest = ""
            # Another host's address may only look like one of Label Studio's, so the workers get to try it.
            if not task.shown.startswith(("http://", "https://")):
                data = {field: ""}
        metadata = {"label_studio_project": self._project, "label_studio_digest": digest}
        return {"id": task.id, "data": data, "metadata": metadata}

    def _image(self, address: str) -> dict[str, Any] | None:
        """Workers have no token, so a file that Label Studio keeps goes inline."""
        if address.startswith("data:"):
            return image_data(unpack_data_uri(address))
        url = self._studio.own_file(address)
        return None if url is None else image_data(self._studio.download(url))
