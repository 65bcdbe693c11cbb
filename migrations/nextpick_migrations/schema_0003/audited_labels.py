"""An audit covers people's labels too, and names the experts that it holds them against."""

import sqlalchemy as sa
from alembic import op


def upgrade() -> None:
    op.add_column("audits", sa.Column("experts", sa.JSON(none_as_null=True)))
    op.add_column(
        "machine_labels", sa.Column("by_person", sa.Boolean, nullable=False, server_default=sa.false())
    )
