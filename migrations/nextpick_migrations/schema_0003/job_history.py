"""An old job's record outlives its results."""

import sqlalchemy as sa
from alembic import op


def upgrade() -> None:
    op.add_column("jobs", sa.Column("pruned", sa.Boolean, nullable=False, server_default=sa.false()))
    where = sa.text("NOT pruned")
    columns = ["pool_id", "kind", "seq"]
    op.create_index("jobs_unpruned", "jobs", columns, postgresql_where=where, sqlite_where=where)
    op.create_index("jobs_by_time", "jobs", ["created_at"])
