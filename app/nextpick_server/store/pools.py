"""A pool's row, and its lock."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa
from sqlalchemy import ColumnElement, Connection

from nextpick.schemas.fields import MAX_CLASSES
from nextpick.schemas.pool_settings import PoolSettings
from nextpick_server.core.errors import Invalid, NotFound
from nextpick_server.core.tables import pools
from nextpick_server.tasks import Task, task_of

ROW_BITS = 32


@dataclass
class PoolRecord:
    id: int
    name: str
    settings: PoolSettings
    settings_version: int
    classes: list[str]
    classes_ordered: bool
    class_epoch: int
    version: int
    tidied_version: int
    label_version: int
    row_count: int
    item_count: int
    labelled_count: int
    done_count: int
    round: int
    live_job: int | None
    created_at: float
    edited_version: int = 0
    consensus_epoch: int = 0

    @property
    def task(self) -> Task:
        return task_of(self.settings.task, self.settings.box_unit)

    @property
    def first_key(self) -> int:
        return self.id << ROW_BITS

    @property
    def remaining(self) -> int:
        return self.item_count - self.done_count

    def owns(self, key: ColumnElement[int]) -> ColumnElement[bool]:
        return keys_of(self.id, key)


def keys_of(pool_id: int, key: ColumnElement[int]) -> ColumnElement[bool]:
    return key.between(pool_id << ROW_BITS, ((pool_id + 1) << ROW_BITS) - 1)


def keys_of_row(key: ColumnElement[int]) -> ColumnElement[bool]:
    """The same inside a query on `pools`."""
    first = sa.cast(pools.c.id, sa.BigInteger) * 2**ROW_BITS
    return sa.and_(key >= first, key < first + 2**ROW_BITS)


def from_row(values: Mapping[Any, Any]) -> PoolRecord:
    return PoolRecord(**{**values, "settings": PoolSettings.model_validate(values["settings"])})


_BY_NAME = sa.select(pools).where(pools.c.name == sa.bindparam("which"))
_BY_ID = sa.select(pools).where(pools.c.id == sa.bindparam("which"), pools.c.name.is_not(None))
_UPDATE = pools.update().where(pools.c.id == sa.bindparam("which"))
_QUERIES = {str: _BY_NAME, int: _BY_ID}
_LOCKING = {kind: query.with_for_update() for kind, query in _QUERIES.items()}


def get(conn: Connection, which: str | int, *, lock: bool = False) -> PoolRecord:
    """By name or id.

    Whatever changes a pool's labels, leases, ranking or settings holds this lock, and takes it before any
    job's. Those changes last milliseconds, and taking turns rules out every race between them.
    """
    row = conn.execute((_LOCKING if lock else _QUERIES)[type(which)], {"which": which}).first()
    if row is None:
        detail = f"There is no pool {which!r}." if isinstance(which, str) else "The pool has been deleted."
        raise NotFound("pool_not_found", detail)
    return from_row(row._mapping)


def save(conn: Connection, pool: PoolRecord, **changes: Any) -> None:
    """Change a locked pool, in the database and in `pool`."""
    for name, value in changes.items():
        setattr(pool, name, value)
    if "settings" in changes:
        changes["settings"] = pool.settings.model_dump(mode="json")
    conn.execute(_UPDATE, changes | {"which": pool.id})


def revise(conn: Connection, pool: PoolRecord, **changes: Any) -> None:
    """Like `save`, for a change of settings, after which rankings, reports and models are out of date."""
    version = pool.settings_version + 1
    save(conn, pool, **changes, settings_version=version, edited_version=version)


def set_classes(conn: Connection, pool: PoolRecord, classes: list[str], *, ordered: bool) -> None:
    """A new set of classes starts an epoch, in which earlier probabilities are stale."""
    if len(classes) > MAX_CLASSES:
        raise Invalid("limit_exceeded", f"A pool can have at most {MAX_CLASSES:,} classes.", field="classes")
    epoch = pool.class_epoch + (set(classes) != set(pool.classes))
    save(conn, pool, classes=classes, classes_ordered=ordered, class_epoch=epoch)


def learn_classes(conn: Connection, pool: PoolRecord, names: Iterable[str]) -> None:
    """Add the classes that labels have named for the first time."""
    if new := sorted(set(names).difference(pool.classes)):
        set_classes(conn, pool, pool.classes + new, ordered=False)
