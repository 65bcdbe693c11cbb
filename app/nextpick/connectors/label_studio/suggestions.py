"""Gives the pool a project's own pre-annotations, and decides which pre-annotation an annotator gets."""

from collections.abc import Collection, Sequence
from functools import partial
from typing import Any

from nextpick.client import Client
from nextpick.connectors.label_studio.config import Control, Result
from nextpick.connectors.label_studio.preannotations import Preannotation, confidence, model_output
from nextpick.connectors.label_studio.tasks import Task, Warn
from nextpick.connectors.sending import send_leniently
from nextpick.schemas.queries import QueryItem

SOURCE = "label-studio"


class Suggestions:
    def __init__(self, client: Client, pool: str, control: Control, warn: Warn) -> None:
        self._client, self._pool, self._control, self._warn = client, pool, control, warn
        self._own: dict[str, tuple[Preannotation, str]] = {}
        """Each task's own pre-annotation, and the text or image that the task shows."""
        self._suggested: set[str] = set()
        self._begun = False

    def update(self, tasks: Sequence[Task]) -> set[str]:
        """Send what has changed, and name those tasks. The first call must have all tasks."""
        now = {task.id: (task.own, task.shown) for task in tasks if task.own is not None}
        changed = {task.id for task in tasks if now.get(task.id) != self._own.get(task.id)}
        for item in changed - now.keys():
            del self._own[item]
        self._own |= now
        # A pool of spans or boxes takes no suggestions.
        if not self._control.spec.chooses_classes:
            return changed
        if self._begun:
            self._send(sorted(changed))
        elif now:
            # What an earlier sync has sent is not known, so the tasks without one withdraw theirs.
            self._send([task.id for task in tasks])
        else:
            self._client.delete_suggestions(self._pool, SOURCE)
        self._begun = True
        return changed

    def outputs(self, still_open: Collection[str], classes: list[str]) -> dict[str, dict[str, Any]]:
        """Nothing unless every open task has a score, since a ranking would pass over the others."""
        scored = {
            item: found
            for item, found in self._own.items()
            if found[0].label is not None and confidence(found[0], self._control) is not None
        }
        if not scored.keys() >= set(still_open):
            return {}
        return {item: model_output(*found, self._control, classes) for item, found in scored.items()}

    def to_show(self, item: QueryItem, prelabels: bool) -> Result:
        # The service withholds a random sample's suggestion, because people lean towards what they see.
        if item.holdout or (item.id in self._suggested and item.suggestion is None):
            return []
        own = self._own[item.id][0].result if item.id in self._own else []
        if not prelabels or self._control.parts(own):
            return own
        if item.suggestion is not None and item.suggestion.source != SOURCE:
            label = item.suggestion.label
        else:
            label = item.prediction if item.proposal is None else item.proposal
        return own + self._control.result(label, (item.data or {}).get("text", ""))

    def _send(self, items: list[str]) -> None:
        self._suggested.difference_update(items)
        sent = send_leniently(
            list(map(self._entry, items)),
            partial(self._client.add_suggestions, self._pool, SOURCE),
            lambda refusal: self._warn(f"A prediction was not read. {refusal}"),
        )
        self._suggested |= {entry["id"] for some, _ in sent for entry in some if entry["label"] is not None}

    def _entry(self, item: str) -> dict[str, Any]:
        if item not in self._own or (own := self._own[item][0]).label is None:
            return {"id": item, "label": None}
        return {"id": item, "label": own.label, "confidence": confidence(own, self._control)}
