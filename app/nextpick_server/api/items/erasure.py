"""Erases items: their ids, data, numbers and labels, in every version. Only a digest of each id stays."""

import uuid
from collections.abc import Sequence

import numpy as np
import sqlalchemy as sa
from sqlalchemy import Connection

from nextpick.schemas.items import Erasure
from nextpick_server.api.items import categories, mentions
from nextpick_server.api.pools.deletion import delete_item_rows
from nextpick_server.api.snapshots import uploads
from nextpick_server.core import tables
from nextpick_server.core.db import announce_job
from nextpick_server.core.postgres import STATEMENT_SECONDS
from nextpick_server.core.sql import among, bulk_insert, now, upsert
from nextpick_server.core.tables import erased_items, item_facts, jobs, results
from nextpick_server.store import class_history, item_states, label_history, layers, reliabilities
from nextpick_server.store import items as item_store
from nextpick_server.store import jobs as job_store
from nextpick_server.store import pools as pool_store
from nextpick_server.store.pools import PoolRecord
from nextpick_server.work import auto_select, parts, training


def erase(conn: Connection, pool_id: int, ids: Sequence[str]) -> Erasure:
    """The caller must be the pool's snapshot writer, so that nothing is staged."""
    # The slow part comes before the pool's lock, which annotators need.
    keys = list(item_store.find_keys(conn, pool_id, ids).values())
    rows = np.array(keys, np.int64) - (pool_id << pool_store.ROW_BITS)
    categories.forget(conn, pool_id, rows)
    _rewrite_layers(conn, pool_id, rows)
    uploads.discard_parts(conn, pool_id)
    began = now(conn)
    mentions.clear_receipts(conn, pool_store.get(conn, pool_id), ids)
    pool = pool_store.get(conn, pool_id, lock=True)
    mentions.clear_receipts(conn, pool, ids, since=began - STATEMENT_SECONDS)
    mentions.clear_messages(conn, pool, ids)
    # A worker may have added a chunk meanwhile.
    _rewrite_layers(conn, pool_id, rows)
    barred = [{"pool_id": pool_id, "digest": item_store.digest(item)} for item in set(ids)]
    conn.execute(upsert(conn, erased_items).on_conflict_do_nothing(), barred)
    if keys:
        leaving = len(keys) - len(item_store.absent_keys(conn, pool.version, keys))
        votes = label_history.current_votes(conn, keys).values()
        named = set(pool.task.classes_in(vote.label for some in votes for vote in some))
        delete_item_rows(conn, lambda key: among(key, keys))
        bulk_insert(conn, item_facts, ("field", "key", "since"), (("absent", key, 0) for key in keys))
        class_history.drop_unused(conn, pool, named)
        if gone := named.difference(pool.classes):
            mentions.clear_messages(conn, pool, gone)
        _clear_from_jobs(conn, pool, keys)
        reliabilities.forget_labels(conn, pool)
        pool_store.save(conn, pool, version=pool.version + 1, item_count=pool.item_count - leaving)
        item_states.recount(conn, pool)
        training.replace_erased(conn, pool, int(rows.min()))
        auto_select.consider(conn, pool)
    return Erasure(erased=len(keys))


def _rewrite_layers(conn: Connection, pool_id: int, rows: np.ndarray) -> None:
    for layer in layers.find(conn, tables.layers.c.pool_id == pool_id):
        for chunk_id, held in layers.rows_by_chunk(conn, layer, 2**62):
            if np.isin(held, rows).any():
                layers.remove_rows(conn, layer, chunk_id, rows)
                layers.update(conn, layer.id, uid=uuid.uuid4().hex)


def _clear_from_jobs(conn: Connection, pool: PoolRecord, keys: list[int]) -> None:
    in_pool = jobs.c.pool_id == pool.id
    of_pool = results.c.job_seq.in_(sa.select(jobs.c.seq).where(in_pool))
    conn.execute(results.delete().where(of_pool, among(results.c.key, keys)))
    # Maps and reports may quote the items, and a running job has them in memory.
    job_store.drop(conn, in_pool & jobs.c.output.is_not(None))
    parts.drop_pass(conn, in_pool)
    running = jobs.update().where(in_pool, jobs.c.state == "running", ~parts.IS_WAITING)
    conn.execute(running.values(state="queued"))
    announce_job(conn)
