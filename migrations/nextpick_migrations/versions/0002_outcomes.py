"""What release 0.2.0 adds."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    _label_ownership()


def _label_ownership() -> None:
    op.add_column("api_keys", sa.Column("annotator", sa.Text))
    op.add_column("label_events", sa.Column("late", sa.Boolean, nullable=False, server_default=sa.false()))
    op.create_table(
        "class_renames",
        sa.Column("pool_id", sa.Integer, nullable=False),
        sa.Column("epoch", sa.BigInteger, nullable=False),
        sa.Column("names", sa.JSON, nullable=False),
        sa.PrimaryKeyConstraint("pool_id", "epoch", name="class_renames_pkey"),
    )
    op.create_table(
        "coined_classes",
        sa.Column("pool_id", sa.Integer, nullable=False),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("since", sa.BigInteger, nullable=False),
        sa.PrimaryKeyConstraint("pool_id", "name", name="coined_classes_pkey"),
    )
