"""Leases know their sessions, suggestions are told from edits, and provisional classes get that name."""

import sqlalchemy as sa
from alembic import op


def upgrade() -> None:
    op.add_column("leases", sa.Column("sessions", sa.JSON(none_as_null=True)))
    op.add_column("pools", sa.Column("edited_version", sa.BigInteger, nullable=False, server_default="0"))
    op.execute("UPDATE pools SET edited_version = settings_version")
    op.create_table(
        "provisional_classes",
        sa.Column("pool_id", sa.Integer, nullable=False),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("since", sa.BigInteger, nullable=False),
        sa.PrimaryKeyConstraint("pool_id", "name", name="provisional_classes_pkey"),
    )
    op.execute("INSERT INTO provisional_classes SELECT pool_id, name, since FROM coined_classes")
    op.drop_table("coined_classes")
