"""A pool's embedding run, and the record of which items a layer has dealt with."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import sqlalchemy as sa
from sqlalchemy import ColumnElement, Connection

from nextpick.schemas.embedding import EmbeddingProgress, SkippedItem
from nextpick.schemas.fields import Page, Paging
from nextpick_engine.catalog import STRATEGIES
from nextpick_server.core.sql import among, bulk_insert, bulk_select, count_rows
from nextpick_server.core.tables import embedded_items, embedding_runs, item_facts, item_states, items
from nextpick_server.store import layers
from nextpick_server.store.items import holds_at, is_absent
from nextpick_server.store.paging import read_page
from nextpick_server.store.pools import PoolRecord

RUNNING = ("plan", "fill", "publish")
_RUN = sa.select(embedding_runs).where(embedding_runs.c.pool_id == sa.bindparam("pool_id"))
_SKIPPED = embedded_items.c.cause.is_not(None)


class Seen(NamedTuple):
    """What a layer made of an item."""

    key: int
    since: int
    digest: str | None
    cause: str | None


def get(conn: Connection, pool: PoolRecord) -> Any:
    return conn.execute(_RUN, {"pool_id": pool.id}).first()


def save(conn: Connection, pool: PoolRecord, **changes: Any) -> None:
    conn.execute(embedding_runs.update().where(embedding_runs.c.pool_id == pool.id).values(changes))


def is_running(conn: Connection, pool: PoolRecord) -> bool:
    return (run := get(conn, pool)) is not None and run.step in RUNNING


def partial_notice(done: int, total: int) -> str:
    return (
        f"The queue ranks a random part of the pool while the rest is embedded: {done:,} of {total:,} items "
        "so far."
    )


def uses_embeddings(strategy: str) -> bool:
    """Probabilities come from the built-in head, and `auto` needs nothing only because it can fall back."""
    return strategy == "auto" or not {"embeddings", "probabilities"}.isdisjoint(STRATEGIES[strategy].needs)


def is_ready(conn: Connection, pool: PoolRecord, trigger: str, *, ranks: bool = False) -> bool:
    """Whether a new job that needs embeddings can start.

    A caller who asks for one after an upload means the new items too. The service's own jobs go on with the
    items that are ready, so that annotators do not run dry. Of a pool's first vectors, only one that `ranks`
    makes do with a part.
    """
    run = get(conn, pool)
    if run is None or run.step not in RUNNING:
        return True
    if run.purpose == "partial":
        return ranks and trigger == "auto" and layers.embedding(conn, pool) is not None
    return not (run.purpose == "first" or (run.purpose == "update" and trigger != "auto"))


def _wanted(pool: PoolRecord) -> ColumnElement[bool]:
    """An item that has left the pool still trains the head if it has a label."""
    labelled = sa.exists().where(item_states.c.key == items.c.key, item_states.c.votes > 0)
    return ~is_absent(items.c.key, pool.version) | labelled


def count_wanted(conn: Connection, pool: PoolRecord) -> int:
    wanted = items.c.key.between(pool.first_key, pool.first_key + pool.row_count - 1) & _wanted(pool)
    return count_rows(conn, wanted)


def due(conn: Connection, pool: PoolRecord, layer_id: int | None, keys: Sequence[int]) -> list[Seen]:
    """Those of the items whose data the layer has not seen, with its last findings."""
    key = items.c.key
    asked = key.between(keys[0], keys[-1]) if isinstance(keys, range) else among(key, keys)
    data = item_facts.alias("data")
    fact, seen = data.c, embedded_items.c
    since = sa.func.coalesce(fact.since, 0)
    query = (
        sa.select(items.c.key, since, seen.digest, seen.cause)
        .outerjoin(data, (fact.field == "data") & (fact.key == items.c.key) & holds_at(data, pool.version))
        .outerjoin(embedded_items, (seen.layer_id == (layer_id or 0)) & (seen.key == items.c.key))
        .where(asked, _wanted(pool), seen.since.is_distinct_from(since))
    )
    return [Seen(*row) for row in bulk_select(conn, query.order_by(items.c.key))]


def record(conn: Connection, layer_id: int, found: Sequence[Seen]) -> None:
    keys = among(embedded_items.c.key, [entry.key for entry in found])
    conn.execute(embedded_items.delete().where(embedded_items.c.layer_id == layer_id, keys))
    bulk_insert(conn, embedded_items, ("layer_id", *Seen._fields), ((layer_id, *entry) for entry in found))


def forget_skipped(conn: Connection, layer_id: int | None) -> None:
    conn.execute(embedded_items.delete().where(embedded_items.c.layer_id == layer_id, _SKIPPED))


def progress_of(conn: Connection, pool_ids: Sequence[int]) -> dict[int, EmbeddingProgress]:
    runs = embedding_runs.c
    count = sa.select(sa.func.count()).where(embedded_items.c.layer_id == runs.layer_id, _SKIPPED)
    query = sa.select(embedding_runs, count.scalar_subquery().label("skipped"))
    return {
        run.pool_id: EmbeddingProgress(**run._mapping, state="running" if run.step in RUNNING else run.step)
        for run in conn.execute(query.where(among(runs.pool_id, pool_ids)))
    }


def skipped(conn: Connection, pool: PoolRecord, paging: Paging) -> Page[SkippedItem]:
    run, seen = get(conn, pool), embedded_items.c
    query = sa.select(seen.key, items.c.id, seen.cause).join(items, items.c.key == seen.key)
    query = query.where(seen.layer_id == (run and run.layer_id), _SKIPPED)
    rows, cursor = read_page(conn, query, seen.key, paging)
    return Page(data=[SkippedItem(id=row.id, cause=row.cause) for row in rows], next_cursor=cursor)
