"""One version of a pool's model is live: to begin with, the newest, which has answered so far."""

import sqlalchemy as sa
from alembic import op


def upgrade() -> None:
    op.add_column("models", sa.Column("erased_at", sa.Double))
    op.add_column("models", sa.Column("training_labels", sa.LargeBinary))
    op.add_column("models", sa.Column("tuned", sa.Text))
    op.add_column("models", sa.Column("tuned_weights", sa.LargeBinary))
    op.add_column("webhooks", sa.Column("events", sa.JSON(none_as_null=True)))
    op.create_table(
        "live_models",
        sa.Column("pool_id", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("version", sa.Integer, nullable=False),
        sa.Column("promoted", sa.Boolean, nullable=False),
    )
    op.execute("UPDATE models SET erased_at = 0 WHERE card IS NULL")
    op.execute("UPDATE webhooks SET events = '[]'")
    op.execute(
        "INSERT INTO live_models (pool_id, version, promoted) "
        "SELECT pool_id, max(version), false FROM models WHERE card IS NOT NULL GROUP BY pool_id"
    )
