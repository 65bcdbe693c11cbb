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
_LONGEST_RANKING = 10_000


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
    """Corrections and deletions count too."""


@dataclass
class _Cache:
    """Saves reading everything at each step. All of it can be read again from the two sides."""

    control: Control
    items: Items
    labels: Labels
    suggestions: Suggestions
    copies: Copies
    read_at: float = field(default_factory=time.monotonic)
    since: datetime | None = None
    finished: dict[str, bool] = field(default_factory=dict)
    """Whether each task is finished. Copies for second opinions are left out."""
    ranked: set[str] = field(default_factory=set)
    """The tasks of the ranking that Label Studio has."""
    own_version: str = ""
    own_counts: dict[str, int] = field(default_factory=dict)
    """How many predictions each of the project's own model versions has."""
    scored_for: list[str] | None = None
    """The classes that the scores were last read for."""

    @property
    def still_open(self) -> set[str]:
        return {task for task, finished in self.finished.items() if not finished}


class Sync:
    def __init__(self, studio: LabelStudio, client: Client, options: Options, warn: Warn) -> None:
        self._studio, self._client, self._options, self._warn = studio, client, options, warn
        self._pool = options.pool
        self._cache: _Cache | None = None
        self._begun = False
        self._published: tuple[str, int] | None = None
        """The job and depth of the ranking as last seen."""

    def pull(self) -> Pulled:
        """Bring the project's classes, tasks, annotations and skips into the pool."""
        # After a failure either side may have been restored from a backup, so nothing cached is trusted.
        cache, self._cache = self._cache, None
        project, clock = self._studio.project()
        control = find_control(project["label_config"], self._options.control)
        if (
            cache is None
            or cache.control != control
            or time.monotonic() > cache.read_at + _FULL_READING_SECONDS
        ):
            cache = self._start_over(project, control)
        pool = self._follow_settings(project, control)
        self._follow_versions(cache, project)
        read = self._read_tasks(cache, project)
        tasks = [task for task in read if task.copy_of is None]
        changed = cache.items.update(tasks, control.field)
        removed = cache.items.keep_only(cache.finished)
        tasks = [task for task in tasks if task.id in cache.items]
        changes = cache.labels.changes(tasks)
        given = [entry["label"] for entries in changes for entry in entries if entry["label"] is not None]
        self._add_classes(pool, control, [name for label in given for name in control.spec.classes_of(label)])
        recorded = cache.labels.send(changes) + cache.copies.collect(read)
        cache.labels.send_skips(tasks)
        self._send_preannotations(cache, tasks, items_changed=bool(changed or removed))
        cache.since, self._cache = clock and clock - _OVERLAP, cache
        return Pulled(changed, removed, recorded)

    def push(self) -> int | None:
        """After a `pull`: give the project the pool's ranking if that is new, and count its tasks."""
        cache, self._cache = self._cache, None
        assert cache is not None
        published = self._steer(cache)
        self._cache = cache
        return published

    def _start_over(self, project: Mapping[str, Any], control: Control) -> _Cache:
        try:
            self._client.pool(self._pool)
        except NotFound:
            # A pool that is deleted under a running sync stays deleted.
            if self._begun:
                raise
            self._client.put_pool(self._pool, task=control.task, classes=control.classes)
        identity = f"{project['id']} of {project['created_at']}"
        items = Items(self._studio, self._client, self._pool, identity, self._options.changed, self._warn)
        if not self._begun and self._options.settings:
            self._client.update_pool(self._pool, **self._options.settings)
        self._begun = True
        labels = Labels(self._client, self._pool, self._warn)
        suggestions = Suggestions(self._client, self._pool, control, self._warn)
        return _Cache(control, items, labels, suggestions, Copies(self._studio, labels))

    def _follow_settings(self, project: Mapping[str, Any], control: Control) -> Pool:
        pool = self._client.pool(self._pool)
        if pool.task != control.task and pool.version:
            detail = f"The pool {pool.name!r} is for {pool.task}, but the project is for {control.task}."
            raise LabelStudioError(f"{detail} Name another pool with --pool.")
        per_item = min(max(project["maximum_annotations"], 1), _MOST_LABELS_PER_ITEM)
        if (pool.task, pool.labels_per_item) != (control.task, per_item):
            pool = self._client.update_pool(pool.name, task=control.task, labels_per_item=per_item)
        if control.spec.label == "boxes" and pool.box_unit is None:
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

    def _follow_versions(self, cache: _Cache, project: Mapping[str, Any]) -> None:
        """Predictions that are imported or deleted in bulk leave no mark on their tasks."""
        versions = self._studio.versions()
        own = steering.own_version(project, versions)
        counts = {name: count for name, count in versions.items() if not name.startswith(VERSION_PREFIX)}
        if (own, counts) != (cache.own_version, cache.own_counts):
            cache.own_version, cache.own_counts, cache.since = own, counts, None

    def _send_preannotations(self, cache: _Cache, tasks: Sequence[Task], items_changed: bool) -> None:
        changed = cache.suggestions.update(tasks)
        if not changed.isdisjoint(cache.ranked):
            self._published = None
        classes = self._client.pool(self._pool).classes
        if changed or items_changed or classes != cache.scored_for:
            still_open = [task for task in cache.still_open if task in cache.items]
            cache.items.send_outputs(cache.suggestions.outputs(still_open, classes), classes)
            cache.scored_for = classes

    def _read_tasks(self, cache: _Cache, project: Mapping[str, Any]) -> list[Task]:
        found = self._studio.tasks(cache.since)
        tasks = [read_task(task, cache.control, cache.own_version, self._warn) for task in found]
        if cache.since is None:
            version = project["model_version"] or ""
            cache.finished, cache.copies.originals = {}, {}
            if version.startswith(VERSION_PREFIX):
                cache.ranked = {task.id for task in tasks if version in task.versions}
        cache.finished |= {task.id: task.finished for task in tasks if task.copy_of is None}
        cache.copies.note(tasks)
        # A deleted task shows in nothing but the count.
        if (
            cache.since is not None
            and len(cache.finished) + len(cache.copies.originals) != project["task_number"]
        ):
            cache.since = None
            return self._read_tasks(cache, project)
        return tasks

    def _steer(self, cache: _Cache) -> int | None:
        project, versions = self._studio.project()[0], self._studio.versions()
        pool, still_open = self._client.pool(self._pool), cache.still_open.union(cache.copies.originals)
        ranking, own = pool.ranking, steering.own_version(project, versions)
        has_ended = pool.goal is not None and self._client.next(self._pool).reason == "exhausted"
        if has_ended or pool.goal is None:
            cache.copies.clear()
        if has_ended:
            steering.release(self._studio, versions, own)
            cache.ranked, self._published = set(), None
            return None
        steered = steering.is_steered(project, versions, self._warn)
        ran_out = steered and cache.ranked and still_open and cache.ranked.isdisjoint(still_open)
        last, now = self._published, (ranking.job, ranking.depth) if ranking else None
        # Labels only lower the depth. It rises when someone has items put first.
        if steered and not ran_out and last and now and now[0] == last[0] and now[1] <= last[1]:
            self._published = now
            return None
        offered = self._client.next(self._pool, limit=_LONGEST_RANKING).data
        ranked: list[tuple[int, Result]] = []
        for item in offered:
            if item.again and item.id in cache.finished and (copy := cache.copies.of(item.id)):
                ranked.append((int(copy), []))
            elif item.id in cache.finished and item.id in still_open:
                ranked.append((int(item.id), cache.suggestions.to_show(item, self._options.prelabels)))
        if ran_out and ranked:
            self._warn(
                "The ranked tasks had run out, and Label Studio then serves random ones. "
                "Sync more often, or raise --batch-size."
            )
        if ranked:
            steering.publish(self._studio, versions, own, ranked, self._options.prelabels, self._warn)
            cache.ranked = {str(task) for task, _ in ranked}
        # A goal holds its queue back while it learns, and may then release the same ranking.
        self._published = now if offered else None
        return len(ranked) or None
