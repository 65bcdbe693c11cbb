"""A pool remembers what its columns are used for."""

import sqlalchemy as sa
from alembic import op


def upgrade() -> None:
    op.create_table(
        "pool_columns",
        sa.Column("pool_id", sa.Integer, nullable=False, autoincrement=False),
        sa.Column("description", sa.JSON(none_as_null=True), nullable=False),
        sa.PrimaryKeyConstraint("pool_id", name="pool_columns_pkey"),
    )
