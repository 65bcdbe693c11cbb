"""Removes what nothing needs any more. Labels and their history are never among that."""

import numpy as np
import sqlalchemy as sa

from nextpick_server.api.pools import deletion
from nextpick_server.api.snapshots import upload_buffer, uploads
from nextpick_server.core import tables
from nextpick_server.core.db import Database
from nextpick_server.core.settings import Settings
from nextpick_server.core.sql import Now
from nextpick_server.core.tables import chunks, item_facts, jobs, pools, receipts, snapshots
from nextpick_server.store import embedding_requests, layers, snapshot_writer, workers
from nextpick_server.store import jobs as job_store
from nextpick_server.store import pools as pool_store
from nextpick_server.store.layers import Layer
from nextpick_server.store.pools import PoolRecord
from nextpick_server.work import auto_select, training
from nextpick_server.work.parts import PASS

JOB_HISTORY_SECONDS = 31 * 86_400
"""So long a job's record outlives its results. The dashboard looks back 30 days."""


def tidy(db: Database, settings: Settings) -> None:
    """Safe to run from several processes at once."""
    training.follow_up_erasures(db)
    auto_select.catch_up(db)
    deletion.purge_hidden(db)
    snapshot_writer.clear_abandoned(db)
    upload_buffer.remove_orphans(settings)
    too_old = Now() - settings.keep_requests_seconds
    uploads.drop(db, tables.uploads.c.created_at < too_old)
    with db.write() as conn:
        conn.execute(receipts.delete().where(receipts.c.created_at < too_old))
        job_store.drop(conn, jobs.c.pruned & (jobs.c.created_at < Now() - JOB_HISTORY_SECONDS))
        workers.forget_silent(conn)
        embedding_requests.drop_abandoned(conn)
    _prune_old_jobs(db, settings.keep_jobs)
    with db.read() as conn:
        untidy = conn.execute(sa.select(pools).where(pools.c.tidied_version < pools.c.version)).all()
    for row in untidy:
        _drop_old_versions(db, pool_store.from_row(row._mapping))


def _prune_old_jobs(db: Database, keep: int) -> None:
    group = (jobs.c.pool_id, jobs.c.kind)
    with db.read() as conn:
        # The parts of a pass are their parent's to remove.
        shown = sa.select(*group).where(job_store.UNPRUNED, jobs.c.kind != PASS.name)
        crowded = conn.execute(shown.group_by(*group).having(sa.func.count() > keep + 1)).all()
    for pool_id, kind in crowded:
        same = (jobs.c.pool_id == pool_id) & (jobs.c.kind == kind)
        with db.write() as conn:
            newest_first = sa.select(jobs.c.seq).where(job_store.UNPRUNED, same).order_by(jobs.c.seq.desc())
            last = conn.scalar(newest_first.offset(keep).limit(1)) or 0
            live = sa.exists().where(pools.c.id == pool_id, pools.c.live_job == jobs.c.seq)
            job_store.prune(conn, same & (jobs.c.seq <= last) & ~live & jobs.c.state.not_in(job_store.ACTIVE))


def _drop_old_versions(db: Database, pool: PoolRecord) -> None:
    with db.read() as conn:
        pin = conn.scalar(sa.select(sa.func.min(jobs.c.version)).where(job_store.unfinished(pool.id)))
        oldest = pool.version if pin is None else min(pin, pool.version)
        if oldest <= pool.tidied_version:
            return
        in_force = layers.current(conn, pool.id, oldest).values()
    for layer in in_force:
        _drop_overridden(db, layer, oldest, pool.row_count)
    layers.drop(db, tables.layers.c.pool_id == pool.id, tables.layers.c.until <= oldest)
    with db.write() as conn:
        conn.execute(item_facts.delete().where(pool.owns(item_facts.c.key), item_facts.c.until <= oldest))
        in_use = sa.select(chunks.c.version).join(tables.layers, tables.layers.c.id == chunks.c.layer_id)
        unused = snapshots.c.version.not_in(in_use.where(tables.layers.c.pool_id == pool.id))
        conn.execute(
            snapshots.delete().where(snapshots.c.pool_id == pool.id, snapshots.c.version < oldest, unused)
        )
    with db.write() as conn:
        conn.execute(pools.update().where(pools.c.id == pool.id).values(tidied_version=oldest))


def _drop_overridden(db: Database, layer: Layer, version: int, row_count: int) -> None:
    """Where each round sends only what is unlabelled, no chunk is ever overridden whole."""
    with db.read() as conn:
        newest_first = layers.rows_by_chunk(conn, layer, version)
    seen = np.zeros(row_count, bool)
    dead = []
    for chunk_id, rows in newest_first:
        overridden = rows[seen[rows]]
        if len(overridden) == len(rows):
            dead.append(chunk_id)
        elif 2 * len(overridden) >= len(rows):
            with db.write() as conn:
                layers.remove_rows(conn, layer, chunk_id, overridden)
        seen[rows] = True
    layers.drop_chunks(db, dead)
