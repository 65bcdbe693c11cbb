"""Takes out of each key the pools that it may have been given before they were deleted.

A deletion left no record but a gap in the pools' ids. Without a gap, a key that is older than its pool was
made ahead of it, and stays. So does a key that has sent labels to the pool that has the name now.
"""

import time

import sqlalchemy as sa
from alembic import op

_keys = sa.table(
    "api_keys",
    *map(sa.column, ("id", "name", "created_at", "revoked_at")),
    sa.column("pools", sa.JSON(none_as_null=True)),
)
_LAST_ID = {
    "sqlite": "SELECT seq FROM sqlite_sequence WHERE name = 'pools'",
    "postgresql": "SELECT pg_sequence_last_value(CAST(pg_get_serial_sequence('pools', 'id') AS regclass))",
}
_HAS_LABELLED = sa.text("SELECT 1 FROM label_events WHERE pool_id = :pool AND key_name = :key LIMIT 1")


def upgrade() -> None:
    conn = op.get_bind()
    rows = conn.execute(sa.text("SELECT id, name, created_at FROM pools WHERE name IS NOT NULL")).all()
    pools = {pool.name: pool for pool in rows}
    last_id = conn.execute(sa.text(_LAST_ID[conn.dialect.name])).scalar() or 0
    if not (deleted := set(range(1, last_id + 1)) - {pool.id for pool in rows}):
        return
    first_deleted = min(deleted)
    for key in conn.execute(sa.select(_keys).where(_keys.c.pools.is_not(None))).all():
        kept = [
            name
            for name in key.pools
            if (pool := pools.get(name))
            and (
                pool.created_at <= key.created_at
                or pool.id < first_deleted
                or conn.execute(_HAS_LABELLED, {"pool": pool.id, "key": key.name}).first()
            )
        ]
        revoked_at = key.revoked_at or (None if kept else time.time())
        conn.execute(_keys.update().where(_keys.c.id == key.id).values(pools=kept, revoked_at=revoked_at))
