"""Sends each label, correction and deletion once.

The pool's own history says what has been sent, so the connector keeps no record that could be lost or lag.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import partial
from itertools import zip_longest
from typing import Any

from nextpick.client import Client
from nextpick.client.errors import Invalid
from nextpick.connectors.label_studio.tasks import ANNOTATOR_PREFIX, Task, Warn
from nextpick.connectors.sending import Entry, send_leniently

_BY_A_LEAD = ("withdrawal", "restoration")


class Labels:
    def __init__(self, client: Client, pool: str, warn: Warn) -> None:
        self._client, self._pool, self._warn = client, pool, warn
        self._sequence: int | None = None
        self._sent: dict[str, dict[str, list[Any]]] = defaultdict(dict)
        """By item and annotator: the last label, its second opinions, and what renamings have made of it."""
        self._skips: set[tuple[str, str]] = set()

    def changes(self, tasks: Iterable[Task]) -> list[list[Entry]]:
        """For each task that differs from the pool, what to send, in order."""
        for event in self._client.label_history(self._pool, after=self._sequence):
            self._sequence = event.sequence
            # What a lead has withdrawn counts as sent, or it would come straight back.
            if not (event.annotator or "").startswith(ANNOTATOR_PREFIX) or event.source in _BY_A_LEAD:
                continue
            who, sent = event.annotator or "", self._sent[event.id]
            if not event.further and event.source != "class_change":
                sent[who] = [event.label]
            elif who in sent:
                sent[who].append(event.label)
        found = ((task, self._differences(task)) for task in tasks)
        return [
            [{"id": task.id, "annotator": annotator, "label": label} for annotator, label in pairs]
            for task, pairs in found
            if pairs
        ]

    def _differences(self, task: Task) -> list[tuple[str, Any]]:
        """It compares with what was sent, so that a reviewer's correction in the pool is not undone."""
        sent = self._sent.get(task.id, {})
        given = [(who, label) for who, label in task.labels.items() if label not in sent.get(who, ())]
        gone = [who for who, labels in sent.items() if labels[-1] is not None and who not in task.labels]
        return [*((who, None) for who in gone), *given]

    def send(self, changes: Sequence[Sequence[Entry]]) -> int:
        """Count what the pool recorded. A request may name an item only once."""
        add, recorded = partial(self._client.add_labels, self._pool), 0
        for wave in zip_longest(*changes):
            sent = send_leniently([*filter(None, wave)], add, self._left_out)
            recorded += sum(answer.recorded for _, answer in sent)
        return recorded

    def send_skips(self, tasks: Iterable[Task]) -> None:
        """The service takes a skip once, however often it is told."""
        due = {(who, task.id) for task in tasks for who in task.skipped_by} - self._skips
        for annotator in {who for who, _ in due}:
            entries = [{"id": item} for who, item in due if who == annotator]
            send_leniently(entries, partial(self._skip, annotator), self._left_out)
        self._skips |= due

    def _skip(self, annotator: str, entries: list[Entry]) -> None:
        self._client.skip(self._pool, annotator, [entry["id"] for entry in entries])

    def _left_out(self, refusal: Invalid) -> None:
        self._warn(f"An annotation was left out. {refusal}")
