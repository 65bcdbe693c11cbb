"""A skip can carry a note for the lead."""

import sqlalchemy as sa
from alembic import op


def upgrade() -> None:
    op.add_column("skips", sa.Column("note", sa.Text))
