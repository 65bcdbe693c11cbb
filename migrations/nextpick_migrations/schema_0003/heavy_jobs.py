"""A heavy job waits a while for a GPU worker."""

import sqlalchemy as sa
from alembic import op


def upgrade() -> None:
    op.add_column("jobs", sa.Column("gpu_until", sa.Double))
