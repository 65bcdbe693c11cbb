"""The commit of each hub model that a pool has used as its `pretrained_model`."""

import sqlalchemy as sa
from sqlalchemy import Connection

from nextpick_server.core.sql import upsert
from nextpick_server.core.tables import pinned_models


def revision(conn: Connection, pool_id: int, model: str) -> str | None:
    pins = pinned_models.c
    return conn.execute(sa.select(pins.revision).where(pins.pool_id == pool_id, pins.model == model)).scalar()


def pin(conn: Connection, pool_id: int, model: str, commit: str) -> str | None:
    """The commit that holds, which is another worker's if that came first."""
    row = upsert(conn, pinned_models).values(pool_id=pool_id, model=model, revision=commit)
    conn.execute(row.on_conflict_do_nothing())
    return revision(conn, pool_id, model)
