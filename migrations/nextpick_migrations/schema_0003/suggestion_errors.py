"""A source's answer that is no label is kept, as its error."""

import sqlalchemy as sa
from alembic import op


def upgrade() -> None:
    op.add_column("suggestions", sa.Column("error", sa.Text))
