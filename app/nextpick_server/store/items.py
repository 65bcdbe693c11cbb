"""Items' ids, and the facts about them that change from snapshot to snapshot."""

import hashlib
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import accumulate
from typing import Any

import numpy as np
import sqlalchemy as sa
from numpy.typing import NDArray
from pydantic_core import from_json
from sqlalchemy import ColumnElement, Connection
from sqlalchemy.dialects import postgresql

from nextpick.formats.limits import DEFAULT_LIMITS
from nextpick_server.core import memory
from nextpick_server.core.errors import invalid_item
from nextpick_server.core.sql import among, bulk_select, count_rows, is_postgres, one_of
from nextpick_server.core.tables import erased_items, item_facts, items, label_events
from nextpick_server.store.pools import PoolRecord

_ANSWER_CHARACTERS = 64 * 2**20
_ANSWER_BYTES = 512 * 2**20
FACT_FIELDS = ("absent", "data", "metadata", "label_cells")
"""`label_cells` has the cells of a column that became the label, in case it gets another use again."""
RUN_CHARACTERS = 2**20
ALWAYS_FITTING = _ANSWER_CHARACTERS // (2 * DEFAULT_LIMITS.data_bytes)


def holds_at(table: sa.FromClause, version: int | ColumnElement[int]) -> ColumnElement[bool]:
    return (table.c.since <= version) & (table.c.until.is_(None) | (table.c.until > version))


def _keys_by_id(ids: sa.TableValuedAlias) -> sa.Select[Any, Any]:
    # One probe for each id. Given `id = ANY`, Postgres reads all of a pool that its statistics do not know.
    own = (items.c.pool_id == sa.bindparam("pool_id"), items.c.id == ids.c.value)
    return sa.select(ids.c.value, sa.select(items.c.key).where(*own).scalar_subquery())


_KEYS_ON_POSTGRES = _keys_by_id(
    sa.func.unnest(sa.bindparam("ids", type_=postgresql.ARRAY(sa.Text)))
    .table_valued("value")
    .render_derived()
)
_KEYS_ON_SQLITE = _keys_by_id(sa.func.json_each(sa.bindparam("ids", type_=sa.JSON)).table_valued("value"))


def find_keys(conn: Connection, pool_id: int, ids: Iterable[str]) -> dict[str, int]:
    """Includes the items of a snapshot that is still being staged."""
    query = _KEYS_ON_POSTGRES if is_postgres(conn) else _KEYS_ON_SQLITE
    found = conn.execute(query, {"pool_id": pool_id, "ids": list(ids)}).all()
    return {item: key for item, key in found if key is not None}


def require_keys(conn: Connection, pool: PoolRecord, ids: Sequence[str], field: str = "id") -> list[int]:
    return keys_among(find_keys(conn, pool.id, ids), pool, ids, field)


def ids_by_key(conn: Connection, pool: PoolRecord, ids: Sequence[str]) -> dict[int, str]:
    """For a request's field `ids`, in its order."""
    return dict(zip(require_keys(conn, pool, ids, "ids"), ids, strict=True))


def keys_among(
    found: Mapping[str, int], pool: PoolRecord, ids: Sequence[str], field: str = "id"
) -> list[int]:
    end = pool.first_key + pool.row_count
    for item in ids:
        if found.get(item, end) >= end:
            raise invalid_item("unknown_item", item, field, f"the pool {pool.name!r} has no such item.")
    return [found[item] for item in ids]


def find_ids(conn: Connection, keys: Iterable[int]) -> dict[int, str]:
    return dict(bulk_select(conn, sa.select(items.c.key, items.c.id).where(among(items.c.key, keys))))


_FACT_TEXTS = sa.select(item_facts.c.key, item_facts.c.value).where(
    item_facts.c.field == sa.bindparam("field"),
    one_of(item_facts.c.key),
    holds_at(item_facts, sa.bindparam("version")),
)
_FACT_LENGTHS = _FACT_TEXTS.with_only_columns(item_facts.c.key, sa.func.length(item_facts.c.value))


def fact_lengths(conn: Connection, field: str, version: int, keys: Collection[int]) -> dict[int, int]:
    values = {"field": field, "version": version, "keys": keys}
    return dict(conn.execute(_FACT_LENGTHS, values).all()) if keys else {}


def fact_texts(conn: Connection, field: str, version: int, keys: Collection[int]) -> dict[int, str]:
    values = {"field": field, "version": version, "keys": keys}
    return dict(conn.execute(_FACT_TEXTS, values).all()) if keys else {}


def facts(conn: Connection, field: str, version: int, keys: Collection[int]) -> dict[int, Any]:
    """The `data` or `metadata` of those items that have any."""
    return {key: from_json(text) for key, text in fact_texts(conn, field, version, keys).items()}


def _label_lengths(conn: Connection, keys: Collection[int]) -> dict[int, int]:
    """The characters in each item's votes, and as many again for their consensus."""
    event = label_events.c
    length = 2 * sa.func.sum(sa.func.length(sa.cast(event.label, sa.Text)))
    query = sa.select(event.key, length).where(among(event.key, keys), event.until.is_(None))
    return dict(conn.execute(query.where(event.label.is_not(None)).group_by(event.key)).all())


def runs(keys: Sequence[int], lengths: Sequence[dict[int, int]], most: int) -> Iterator[list[int]]:
    """The keys in consecutive groups, each of at most `most` characters or else of one item."""
    run: list[int] = []
    total = 0
    for key in keys:
        size = sum(own.get(key, 0) for own in lengths)
        if run and total + size > most:
            yield run
            run, total = [], 0
        run.append(key)
        total += size
    if run:
        yield run


def fitting(
    conn: Connection, version: int, keys: Sequence[int], fields: Collection[str] = ("data", "metadata")
) -> int:
    """How many of the items, from the first on, one answer has room for. Takes the memory for them."""
    lengths = {field: fact_lengths(conn, field, version, keys) for field in fields if field != "labels"}
    if "labels" in fields:
        lengths["labels"] = _label_lengths(conn, keys)
    keys = next(runs(keys, list(lengths.values()), _ANSWER_CHARACTERS), [])
    weights = {key: memory.WORST_SWELLING * sum(own.get(key, 0) for own in lengths.values()) for key in keys}
    if sum(weights.values()) > _ANSWER_BYTES // 4:
        # An image takes an eighth of the worst case, and only its text tells that.
        for field in lengths.keys() - {"labels"}:
            for run in runs(keys, [lengths[field]], 2 * RUN_CHARACTERS):
                for key, text in fact_texts(conn, field, version, run).items():
                    worst = memory.WORST_SWELLING * len(text)
                    weights[key] -= max(0, worst - memory.weight(text.encode()))
    return fitting_weights(weights[key] for key in keys)


def fitting_weights(weights: Iterable[int]) -> int:
    """Like `fitting`, for entries whose memory is known. The first always fits."""
    totals = [total for at, total in enumerate(accumulate(weights)) if not at or total <= _ANSWER_BYTES]
    memory.need(max(totals, default=0))
    return len(totals)


def absent_keys(conn: Connection, version: int, keys: Collection[int]) -> set[int]:
    return set(fact_texts(conn, "absent", version, keys))


def is_absent(key: ColumnElement[int], version: int) -> ColumnElement[bool]:
    return sa.exists().where(
        item_facts.c.field == "absent", item_facts.c.key == key, holds_at(item_facts, version)
    )


def present(conn: Connection, pool: PoolRecord) -> NDArray[np.bool_]:
    """For each row, whether its item is in the pool."""
    query = sa.select(item_facts.c.key).where(
        item_facts.c.field == "absent", pool.owns(item_facts.c.key), holds_at(item_facts, pool.version)
    )
    rows = np.array([key for (key,) in bulk_select(conn, query)], np.int64) - pool.first_key
    mask = np.ones(pool.row_count, bool)
    # An erasure holds in every version, also those from before the item came.
    mask[rows[rows < pool.row_count]] = False
    return mask


def digest(item: str) -> str:
    return hashlib.sha256(item.encode()).hexdigest()


def count_erased(conn: Connection, pool_id: int) -> int:
    return count_rows(conn, erased_items.c.pool_id == pool_id)


def erased_among(conn: Connection, pool_id: int, ids: Iterable[str]) -> set[str]:
    in_pool = sa.select(erased_items.c.digest).where(erased_items.c.pool_id == pool_id)
    if conn.execute(in_pool.limit(1)).first() is None:
        return set()
    by_digest = {digest(item): item for item in ids}
    found = conn.scalars(in_pool.where(among(erased_items.c.digest, by_digest)))
    return {by_digest[match] for match in found}
