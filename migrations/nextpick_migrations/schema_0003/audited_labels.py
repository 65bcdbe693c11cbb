"""An audit covers people's labels too, names its experts, and may run beside one that it supersedes."""

import sqlalchemy as sa
from alembic import op


def upgrade() -> None:
    op.add_column("audits", sa.Column("experts", sa.JSON(none_as_null=True)))
    op.add_column("audits", sa.Column("superseded", sa.Boolean, nullable=False, server_default=sa.false()))
    op.execute("CREATE TABLE old_machine_labels AS SELECT * FROM machine_labels")
    op.drop_table("machine_labels")
    op.create_table(
        "machine_labels",
        sa.Column("key", sa.BigInteger),
        sa.Column("audit", sa.Integer),
        sa.Column("rank", sa.BigInteger, nullable=False),
        sa.Column("label_index", sa.Integer, nullable=False),
        sa.Column("chance", sa.Double, nullable=False),
        sa.Column("drawn_at", sa.Double, nullable=False),
        sa.Column("by_person", sa.Boolean, nullable=False, server_default=sa.false()),
        sa.PrimaryKeyConstraint("key", "audit", name="machine_labels_pkey"),
    )
    # An item's key has its pool's id in the upper 32 bits.
    op.execute(
        "INSERT INTO machine_labels (key, audit, rank, label_index, chance, drawn_at) "
        "SELECT key, number, rank, class_index, chance, drawn_at FROM old_machine_labels "
        "JOIN audits ON pool_id = key >> 32 AND ended_at IS NULL"
    )
    op.drop_table("old_machine_labels")
