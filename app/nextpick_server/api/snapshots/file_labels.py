"""Reads a file's labels in the pool's terms, and lets a new pool take its task and classes from the file."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from pydantic import ValidationError
from sqlalchemy import Connection

from nextpick.formats.batch import Batch, FormatError
from nextpick.formats.boxes import converted
from nextpick.formats.label_cells import check_new_classes, plain_name, respelled
from nextpick.formats.options import option
from nextpick.images import image_size
from nextpick.schemas.pool_settings import Classes, PoolSettings
from nextpick_server.api.labels.intake import new_classes
from nextpick_server.core.errors import Conflict, Invalid, invalid_item
from nextpick_server.store import pools as pool_store
from nextpick_server.store.label_rules import Entry
from nextpick_server.store.pools import PoolRecord
from nextpick_server.tasks.detection import BOXES
from nextpick_server.work.pool_checks import check_settings

_DEFAULT_TASK = PoolSettings().task


class _FileSettings(PoolSettings):
    classes: Classes | None = None


class FileLabels:
    def __init__(self, pool: PoolRecord, first: Batch | None) -> None:
        self._before = pool
        self._file = _settings_of(first or Batch([]))
        self._declared = self._file.classes or []
        self._new_classes: set[str] = set()
        # R writes every gap as NA, so a file that leaves gaps empty means something else by it.
        self._meant = {*self._declared, *(["NA"] if first and None in (first.labels or ()) else [])}
        self._dropped = False
        self.pool = replace(pool, settings=pool.settings.model_copy(update=self._adopted(pool)))
        """As it will be once the snapshot is live."""
        if self.pool.settings != pool.settings:
            check_settings(pool, self.pool.settings, pool.classes)

    def _adopted(self, pool: PoolRecord) -> dict[str, Any]:
        """The settings that a new pool takes from the file. One with the default task has not chosen any."""
        file = self._file
        if pool.version or "task" not in file.model_fields_set:
            return {}
        # Whoever has declared other classes for these images wants to classify them.
        unrelated = pool.classes and self._declared and {*pool.classes}.isdisjoint(self._declared)
        if pool.settings.task != file.task and (pool.settings.task != _DEFAULT_TASK or unrelated):
            return {}
        return {"task": file.task, "box_unit": pool.settings.box_unit or file.box_unit}

    @property
    def warnings(self) -> dict[str, str]:
        """Each message with its notice's code."""
        task = self.pool.settings.task
        advice = f"If it means no label, set {option('unlabelled')}."
        warnings = {
            f"The label {name!r} became a class. {advice}": "mark_as_class"
            for name in sorted(self._new_classes.intersection(("-1", "NA")).difference(self._declared))
        }
        if self._dropped:
            message = f"The boxes that came with the images were left out: the pool's task is {task}."
            warnings[message] = "boxes_left_out"
        return warnings

    def has_a_place(self) -> bool:
        """Boxes that lie beside images are no reason to refuse the images."""
        self._dropped = self._file.box_unit is not None and self.pool.task.label != "boxes"
        return not self._dropped

    def read(self, given: Mapping[int, tuple[str, Any]], data: Mapping[int, Any]) -> list[Entry]:
        """`given` has each item's id and label by its key."""
        pool, task = self.pool, self.pool.task
        entries = []
        for key, (item, cell) in given.items():
            if cell != [] or task.label != "class":
                label = task.read(item, self._in_unit(item, cell, data.get(key)), data.get(key), cell=True)
                entries.append(Entry(key, item, label))
        named = task.classes_in(entry.label for entry in entries)
        known = [*pool.classes, *self._lacking(pool), *self._new_classes]
        # A gap makes pandas write every whole number with `.0`. Grades such as 1.0 and 1.5 stay.
        plain = set(map(plain_name, set(named)))
        if pool.settings.open_classes and all(name.lstrip("-").isdecimal() for name in plain):
            known += plain.difference(respelled(plain, known))
        if names := respelled(named, known):
            entries = [replace(entry, label=task.rename(entry.label, names)) for entry in entries]
        self._new_classes |= new_classes(pool, entries)
        check_new_classes(self._new_classes - self._meant, [*pool.classes, *self._declared])
        return entries

    def differing(self, given: Mapping[int, tuple[str, Any]], current: Mapping[int, Any]) -> set[int]:
        """Of the items with a label. One that cannot be read differs too, and refuses nothing."""
        task, found, read = self.pool.task, set(), {}
        for key in given.keys() & current.keys():
            item, label = given[key]
            try:
                read[key] = task.read(item, label, None, cell=True) if label != current[key] else label
            except Invalid:
                found.add(key)
        names = respelled(task.classes_in(read.values()), self.pool.classes)
        return found | {key for key, one in read.items() if task.rename(one, names) != current[key]}

    def _lacking(self, pool: PoolRecord) -> list[str]:
        """The file's declared classes that the pool has in no spelling. Among themselves they stay apart."""
        spellings, own = respelled(self._declared, pool.classes), set(pool.classes)
        others = own.difference(self._declared)
        return [name for name in self._declared if name not in own and spellings.get(name) not in others]

    def _in_unit(self, item: str, label: Any, data: Any) -> Any:
        if not (self._file.box_unit and self.pool.settings.box_unit):
            return label
        try:
            boxes = BOXES.read(item, label, None, cell=True)
            return converted(boxes, image_size(data), self._file.box_unit, self.pool.settings.box_unit)
        except FormatError as error:
            raise invalid_item("invalid_label", item, "label", str(error)) from None

    def settle(self, conn: Connection, pool: PoolRecord) -> None:
        """`pool` is locked, and about to get the snapshot."""
        before, after = self._before.settings, self.pool.settings
        if (pool.settings.task, pool.settings.box_unit) != (before.task, before.box_unit):
            raise Conflict("pool_changed", "The pool's task changed during the upload.", retry_after=1)
        if after != before:
            settings = pool.settings.model_copy(update={"task": after.task, "box_unit": after.box_unit})
            pool_store.revise(conn, pool, settings=settings)
        new = self._lacking(pool)
        if new and pool.settings.open_classes and pool.task.has_classes and not self._dropped:
            pool_store.set_classes(conn, pool, pool.classes + new, ordered=not pool.classes)


def _settings_of(batch: Batch) -> _FileSettings:
    given = {name: batch.settings[name] for name in ("task", "box_unit") if name in batch.settings}
    try:
        return _FileSettings.model_validate(given | {"classes": batch.label_classes})
    except ValidationError as error:
        field, cause = error.errors()[0]["loc"][0], error.errors()[0]["msg"]
        raise Invalid("invalid_file", f"The file's {field}: {cause}.", field=str(field)) from None
