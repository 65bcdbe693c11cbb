"""Second opinions, annotators' reliability, and labels that a lead has withdrawn."""

import sqlalchemy as sa
from alembic import op


def upgrade() -> None:
    op.add_column("pools", sa.Column("consensus_epoch", sa.BigInteger, nullable=False, server_default="0"))
    for table, flag in (("label_events", "further"), ("offers", "again"), ("offers", "experts_only")):
        op.add_column(table, sa.Column(flag, sa.Boolean, nullable=False, server_default=sa.false()))
    op.add_column("label_events", sa.Column("snapshot", sa.BigInteger))
    op.add_column("offers", sa.Column("prefer", sa.JSON))
    op.execute("UPDATE label_events SET snapshot = 0 WHERE source = 'snapshot' AND label IS NOT NULL")
    op.execute(
        "UPDATE offers SET experts_only = TRUE WHERE key IN (SELECT key FROM picks WHERE arm = 'holdout')"
    )
    op.create_table(
        "shown_again",
        sa.Column("key", sa.BigInteger().with_variant(sa.Integer, "sqlite"), autoincrement=False),
        sa.PrimaryKeyConstraint("key", name="shown_again_pkey"),
    )
    op.create_table(
        "withdrawals",
        sa.Column("pool_id", sa.Integer),
        sa.Column("number", sa.Integer),
        sa.Column("annotator", sa.Text),
        sa.Column("snapshot", sa.BigInteger),
        sa.Column("labels", sa.BigInteger, nullable=False),
        sa.Column("since", sa.BigInteger, nullable=False),
        sa.Column("last", sa.BigInteger, nullable=False),
        sa.Column("class_epoch", sa.BigInteger, nullable=False),
        sa.Column("created_at", sa.Double, nullable=False),
        sa.Column("undone_at", sa.Double),
        sa.PrimaryKeyConstraint("pool_id", "number", name="withdrawals_pkey"),
    )
    op.create_table(
        "reliabilities",
        sa.Column("pool_id", sa.Integer),
        sa.Column("annotator", sa.Text),
        sa.Column("value", sa.Double, nullable=False),
        sa.Column("low", sa.Double, nullable=False),
        sa.Column("high", sa.Double, nullable=False),
        sa.Column("far_worse", sa.Boolean, nullable=False),
        sa.Column("confusions", sa.JSON, nullable=False),
        sa.Column("class_epoch", sa.BigInteger, nullable=False),
        sa.PrimaryKeyConstraint("pool_id", "annotator", name="reliabilities_pkey"),
    )
    op.create_table(
        "assessments",
        sa.Column("pool_id", sa.Integer, autoincrement=False),
        sa.Column("label_version", sa.BigInteger, nullable=False),
        sa.Column("confidences", sa.LargeBinary, nullable=False),
        sa.PrimaryKeyConstraint("pool_id", name="assessments_pkey"),
    )
