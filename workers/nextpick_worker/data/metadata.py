"""Items' metadata as columns, for filters and for balancing."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import sqlalchemy as sa
from numpy.typing import NDArray

from nextpick_engine.pool import Rows
from nextpick_server.core.sql import bulk_select
from nextpick_server.core.tables import item_facts
from nextpick_server.store.filters import matches
from nextpick_server.store.items import holds_at
from nextpick_worker.data.run import Run

_ROWS_AT_ONCE = 5_000


@dataclass(frozen=True)
class Column:
    codes: Rows
    """For each row, the position of its value in `values`. The first value is None, for a missing field."""
    values: list[Any]


def load_columns(run: Run, fields: Iterable[str]) -> dict[str, Column]:
    pool = run.pool
    columns = {field: Column(np.zeros(pool.row_count, np.int64), [None]) for field in fields}
    known: dict[str, dict[str, int]] = {field: {repr(None): 0} for field in columns}
    for start in range(0, pool.row_count if columns else 0, _ROWS_AT_ONCE):
        run.monitor.tick(start / pool.row_count)
        keys = item_facts.c.key.between(pool.first_key + start, pool.first_key + start + _ROWS_AT_ONCE - 1)
        query = sa.select(item_facts.c.key, item_facts.c.value).where(
            item_facts.c.field == "metadata", keys, holds_at(item_facts, pool.version)
        )
        with run.db.read() as conn:
            found = bulk_select(conn, query)
        rows = [key - pool.first_key for key, _ in found]
        objects = json.loads(f"[{','.join(text for _, text in found)}]")
        for field, column in columns.items():
            column.codes[rows] = [_code(column, known[field], metadata.get(field)) for metadata in objects]
    return columns


def _code(column: Column, known: dict[str, int], value: Any) -> int:
    code = known.setdefault(repr(value), len(known))
    if code == len(column.values):
        column.values.append(value)
    return code


def passing(
    columns: Mapping[str, Column], conditions: Mapping[str, Any], row_count: int
) -> NDArray[np.bool_]:
    mask = np.ones(row_count, bool)
    for field, condition in conditions.items():
        column = columns[field]
        mask &= np.array([matches(value, condition) for value in column.values])[column.codes]
    return mask
