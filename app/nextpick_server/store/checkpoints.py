"""Models that were trained only to measure, such as the points of the learning curve."""

from collections.abc import Collection, Mapping
from typing import Any

import sqlalchemy as sa
from sqlalchemy import Connection

from nextpick_server.core.sql import put_row
from nextpick_server.core.tables import checkpoints
from nextpick_server.store.pools import PoolRecord

MOST_KEPT = 32
Checkpoint = tuple[dict[str, Any], bytes]
"""A card and an ONNX file."""


def find(conn: Connection, pool: PoolRecord, digest: str) -> Checkpoint | None:
    own = checkpoints.c
    row = conn.execute(
        sa.select(own.card, own.onnx).where(own.pool_id == pool.id, own.digest == digest)
    ).first()
    return row and (row.card, bytes(row.onnx))


def keep(
    conn: Connection, pool: PoolRecord, job: int, new: Mapping[str, Checkpoint], used: Collection[str]
) -> None:
    """Those that no job has used for longest give way. Needs the pool's lock."""
    own, of_pool = checkpoints.c, checkpoints.c.pool_id == pool.id
    conn.execute(checkpoints.update().where(of_pool, own.digest.in_(list(used))).values(used_by=job))
    for digest, (card, onnx) in new.items():
        put_row(conn, checkpoints, pool_id=pool.id, digest=digest, card=card, onnx=onnx, used_by=job)
    if new:
        latest = sa.select(own.digest).where(of_pool).order_by(own.used_by.desc()).limit(MOST_KEPT)
        conn.execute(checkpoints.delete().where(of_pool, own.used_by < job, own.digest.not_in(latest)))


def erase(conn: Connection, pool: PoolRecord) -> None:
    conn.execute(checkpoints.delete().where(checkpoints.c.pool_id == pool.id))
