"""One project and one pool. Each step can be cut short anywhere and run again."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any

from nextpick.client import Client
from nextpick.client.errors import NotFound
from nextpick.client.pools import PoolSettings
from nextpick.connectors.label_studio import steering
from nextpick.connectors.label_studio.api import LabelStudio, LabelStudioError
from nextpick.connectors.label_studio.config import Control, Result, find_control
from nextpick.connectors.label_studio.items import Items
from nextpick.connectors.label_studio.labels import Labels
from nextpick.connectors.label_studio.preannotations import VERSION_PREFIX
from nextpick.connectors.label_studio.second_opinions import Copies
from nextpick.connectors.label_studio.suggestions import Suggestions
from nextpick.connectors.label_studio.tasks import Task, Warn, read_task
from nextpick.schemas.pools import Pool
from nextpick.schemas.snapshots import Changed

# A change is stamped before it commits. What takes longer than this is caught by the next full reading.
_OVERLAP = timedelta(seconds=5)
_FULL_READING_SECONDS = 900
_MOST_LABELS_PER_ITEM = 20
_LONGEST_ORDER = 10_000


@dataclass(frozen=True)
class Options:
    pool: str
    control: str | None = None
    prelabels: bool = False
    settings: PoolSettings = field(default_factory=PoolSettings)
    changed: Changed = "refuse"


@dataclass(frozen=True)
class Pulled:
    items: int
    removed: int
    labels: int
    """With corrections and deletions."""


@dataclass
class _Known:
    """What saves reading everything at each step. All of it can be read again from the two sides."""

    control: Control
    items: Items
    labels: Labels
    suggestions: Suggestions
    copies: Copies
    read_at: float = field(default_factory=time.monotonic)
    since: datetime | None = None
    finished: dict[str, bool] = field(default_factory=dict)
    """For every task but the copies."""
    ranked: set[str] = field(default_factory=set)
    """The tasks of the order that Label Studio has."""
    own_version: str = ""
    own_counts: dict[str, int] = field(default_factory=dict)
    """Of the project's own predictions, by model version."""
    scored_for: list[str] | None = None
    """The classes that the scores were last read for."""

    @property
    def still_open(self) -> set[str]:
        return {task for task, finished in self.finished.items() if not finished}


class Sync:
    def __init__(self, studio: LabelStudio, client: Client, options: Options, warn: Warn) -> None:
        self._studio, self._client, self._options, self._warn = studio, client, options, warn
        self._pool = options.pool
        self._known: _Known | None = None
        self._begun = False
        self._published: tuple[str, int] | None = None
        """The job and depth of the ranking as last seen."""

    def pull(self) -> Pulled:
        """Bring the project's classes, tasks, annotations and skips into the pool."""
        # After a failure either side may have been restored from a backup, so nothing known is trusted.
        known, self._known = self._known, None
        project, clock = self._studio.project()
        control = find_control(project["label_config"], self._options.control)
        if (
            known is None
            or known.control != control
            or time.monotonic() > known.read_at + _FULL_READING_SECONDS
        ):
            known = self._start_over(project, control)
        pool = self._follow_settings(project, control)
        self._follow_versions(known, project)
        read = self._read_tasks(known, project)
        tasks = [task for task in read if task.copy_of is None]
        changed = known.items.update(tasks, control.field)
        removed = known.items.keep_only(known.finished)
        tasks = [task for task in tasks if task.id in known.items]
        changes = known.labels.changes(tasks)
        given = [entry["label"] for entries in changes for entry in entries if entry["label"] is not None]
        self._add_classes(pool, control, [name for label in given for name in control.classes_of(label)])
        recorded = known.labels.send(changes) + known.copies.collect(read)
        known.labels.send_skips(tasks)
        self._send_preannotations(known, tasks, items_changed=bool(changed or removed))
        known.since, self._known = clock and clock - _OVERLAP, known
        return Pulled(changed, removed, recorded)

    def push(self) -> int | None:
        """After a `pull`: give the project the pool's ranking if that is new, and count its tasks."""
        known, self._known = self._known, None
        assert known is not None
        published = self._steer(known)
        self._known = known
        return published

    def _start_over(self, project: Mapping[str, Any], control: Control) -> _Known:
        try:
            self._client.pool(self._pool)
        except NotFound:
            # A pool that is deleted under a running sync stays deleted.
            if self._begun:
                raise
            self._client.put_pool(self._pool, task=control.task, classes=control.classes)
        mark = f"{project['id']} of {project['created_at']}"
        items = Items(self._studio, self._client, self._pool, mark, self._options.changed, self._warn)
        if not self._begun and self._options.settings:
            self._client.update_pool(self._pool, **self._options.settings)
        self._begun = True
        labels = Labels(self._client, self._pool, self._warn)
        suggestions = Suggestions(self._client, self._pool, control, self._warn)
        return _Known(control, items, labels, suggestions, Copies(self._studio, labels))

    def _follow_settings(self, project: Mapping[str, Any], control: Control) -> Pool:
        pool = self._client.pool(self._pool)
        if pool.task != control.task and pool.version:
            detail = f"The pool {pool.name!r} is for {pool.task}, but the project is for {control.task}."
            raise LabelStudioError(f"{detail} Name another pool with --pool.")
        per_item = min(max(project["maximum_annotations"], 1), _MOST_LABELS_PER_ITEM)
        if (pool.task, pool.labels_per_item) != (control.task, per_item):
            pool = self._client.update_pool(pool.name, task=control.task, labels_per_item=per_item)
        if control.task == "detection" and pool.box_unit is None:
            pool = self._client.update_pool(pool.name, box_unit="percent")
        if new := [name for name in control.classes if name not in pool.classes]:
            pool = self._client.change_classes(pool.name, add=new)
        return pool

    def _add_classes(self, pool: Pool, control: Control, names: Sequence[Any]) -> None:
        """Label Studio keeps annotations of classes that its interface no longer has. None may be lost."""
        valid = {
            name for name in names if isinstance(name, str) and 0 < len(name) <= 200 and "\0" not in name
        }
        if new := sorted(valid.difference(pool.classes)):
            self._client.change_classes(pool.name, add=new)
            if control.classes:
                self._warn(
                    f"Annotations use classes that the project does not offer: {', '.join(map(repr, new))}. "
                    "They were added to the pool. If they are old names, merge them with `nextpick classes`."
                )

    def _follow_versions(self, known: _Known, project: Mapping[str, Any]) -> None:
        """Predictions that are imported or deleted in bulk leave no mark on their tasks."""
        versions = self._studio.versions()
        own = steering.own_version(project, versions)
        counts = {name: count for name, count in versions.items() if not name.startswith(VERSION_PREFIX)}
        if (own, counts) != (known.own_version, known.own_counts):
            known.own_version, known.own_counts, known.since = own, counts, None

    def _send_preannotations(self, known: _Known, tasks: Sequence[Task], items_changed: bool) -> None:
        changed = known.suggestions.update(tasks)
        if not changed.isdisjoint(known.ranked):
            self._published = None
        classes = self._client.pool(self._pool).classes
        if changed or items_changed or classes != known.scored_for:
            still_open = [task for task in known.still_open if task in known.items]
            known.items.send_outputs(known.suggestions.outputs(still_open, classes), classes)
            known.scored_for = classes

    def _read_tasks(self, known: _Known, project: Mapping[str, Any]) -> list[Task]:
        found = self._studio.tasks(known.since)
        tasks = [read_task(task, known.control, known.own_version, self._warn) for task in found]
        if known.since is None:
            version = project["model_version"] or ""
            known.finished, known.copies.originals = {}, {}
            if version.startswith(VERSION_PREFIX):
                known.ranked = {task.id for task in tasks if version in task.versions}
        known.finished |= {task.id: task.finished for task in tasks if task.copy_of is None}
        known.copies.note(tasks)
        # A deleted task shows in nothing but the count.
        if (
            known.since is not None
            and len(known.finished) + len(known.copies.originals) != project["task_number"]
        ):
            known.since = None
            return self._read_tasks(known, project)
        return tasks

    def _steer(self, known: _Known) -> int | None:
        project, versions = self._studio.project()[0], self._studio.versions()
        pool, still_open = self._client.pool(self._pool), known.still_open.union(known.copies.originals)
        ranking, own = pool.ranking, steering.own_version(project, versions)
        has_ended = pool.goal is not None and self._client.next(self._pool).reason == "exhausted"
        if has_ended or pool.goal is None:
            known.copies.clear()
        if has_ended:
            steering.release(self._studio, versions, own)
            known.ranked, self._published = set(), None
            return None
        steered = steering.is_steered(project, versions, self._warn)
        ran_out = steered and known.ranked and still_open and known.ranked.isdisjoint(still_open)
        last, now = self._published, (ranking.job, ranking.depth) if ranking else None
        # Labels only lower the depth. It rises when someone has items put first.
        if steered and not ran_out and last and now and now[0] == last[0] and now[1] <= last[1]:
            self._published = now
            return None
        offered = self._client.next(self._pool, limit=_LONGEST_ORDER).data
        order: list[tuple[int, Result]] = []
        for item in offered:
            if item.again and item.id in known.finished and (copy := known.copies.of(item.id)):
                order.append((int(copy), []))
            elif item.id in known.finished and item.id in still_open:
                order.append((int(item.id), known.suggestions.to_show(item, self._options.prelabels)))
        if ran_out and order:
            self._warn(
                "The ranked tasks had run out, and Label Studio then serves random ones. "
                "Sync more often, or raise --batch-size."
            )
        if order:
            steering.publish(self._studio, versions, own, order, self._options.prelabels, self._warn)
            known.ranked = {str(task) for task, _ in order}
        # A goal holds its queue back while it learns, and may then release the same ranking.
        self._published = now if offered else None
        return len(order) or None
