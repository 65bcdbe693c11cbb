"""What release 0.2.0 adds."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    _label_ownership()
    _erasable_receipts()
    _goals()
    _models()
    _suggestions()
    _arrivals()
    _parts()


def _parts() -> None:
    op.add_column("jobs", sa.Column("parent", sa.BigInteger))
    where = sa.text("parent IS NOT NULL")
    op.create_index("jobs_by_parent", "jobs", ["parent"], postgresql_where=where, sqlite_where=where)
    # One job of a run that is under way becomes its parent, and plans again. What is embedded stays.
    op.drop_column("embedding_runs", "starts")
    op.execute("UPDATE embedding_runs SET step = 'plan' WHERE step IN ('fill', 'publish')")
    unfinished = "kind = 'embed' AND state IN ('queued', 'running')"
    op.execute(
        "UPDATE jobs SET state = 'cancelled', finished_at = created_at, phase = NULL, inputs = NULL "
        f"WHERE {unfinished} AND seq NOT IN (SELECT max(seq) FROM jobs WHERE {unfinished} GROUP BY pool_id)"
    )


def _arrivals() -> None:
    op.add_column("snapshots", sa.Column("first_row", sa.BigInteger))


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


def _erasable_receipts() -> None:
    op.add_column("receipts", sa.Column("pool", sa.Text))


def _goals() -> None:
    op.create_table(
        "goals",
        sa.Column("pool_id", sa.Integer, nullable=False, autoincrement=False),
        sa.Column("step", sa.BigInteger, nullable=False),
        sa.Column("job", sa.BigInteger, nullable=False),
        sa.Column("goal", sa.JSON, nullable=False),
        sa.Column("basis", sa.JSON),
        sa.Column("reached", sa.Boolean, nullable=False),
        sa.Column("done_count", sa.BigInteger, nullable=False),
        sa.Column("decided_at", sa.Double, nullable=False),
        sa.Column("verdict", sa.JSON, nullable=False),
        sa.Column("memory", sa.JSON, nullable=False),
        sa.PrimaryKeyConstraint("pool_id", name="goals_pkey"),
    )
    op.create_table(
        "audits",
        sa.Column("pool_id", sa.Integer, nullable=False),
        sa.Column("number", sa.Integer, nullable=False),
        sa.Column("strata", sa.JSON, nullable=False),
        sa.Column("allowed", sa.BigInteger, nullable=False),
        sa.Column("risk", sa.Double, nullable=False),
        sa.Column("bet", sa.Double, nullable=False),
        sa.Column("seed", sa.BigInteger, nullable=False),
        sa.Column("confidence", sa.Double, nullable=False),
        sa.Column("classes", sa.JSON, nullable=False),
        sa.Column("version", sa.BigInteger, nullable=False),
        sa.Column("model", sa.Integer),
        sa.Column("class_epoch", sa.BigInteger, nullable=False),
        sa.Column("settings_version", sa.BigInteger, nullable=False),
        sa.Column("label_version", sa.BigInteger, nullable=False),
        sa.Column("cut", sa.BigInteger),
        sa.Column("drawn", sa.BigInteger, nullable=False),
        sa.Column("reach", sa.Double, nullable=False),
        sa.Column("created_at", sa.Double, nullable=False),
        sa.Column("ended_at", sa.Double),
        sa.PrimaryKeyConstraint("pool_id", "number", name="audits_pkey"),
    )
    op.create_table(
        "machine_labels",
        sa.Column(
            "key", sa.BigInteger().with_variant(sa.Integer, "sqlite"), nullable=False, autoincrement=False
        ),
        sa.Column("rank", sa.BigInteger, nullable=False),
        sa.Column("class_index", sa.Integer, nullable=False),
        sa.Column("chance", sa.Double, nullable=False),
        sa.Column("drawn_at", sa.Double, nullable=False),
        sa.PrimaryKeyConstraint("key", name="machine_labels_pkey"),
    )


def _models() -> None:
    op.create_table(
        "artifacts",
        sa.Column("job_seq", sa.BigInteger, nullable=False, autoincrement=False),
        sa.Column("pool_id", sa.Integer, nullable=False),
        sa.Column("content", sa.LargeBinary, nullable=False),
        sa.PrimaryKeyConstraint("job_seq", name="artifacts_pkey"),
    )
    op.create_table(
        "models",
        sa.Column("pool_id", sa.Integer, nullable=False),
        sa.Column("version", sa.Integer, nullable=False),
        sa.Column("card", sa.JSON),
        sa.Column("onnx", sa.LargeBinary),
        sa.Column("layer_id", sa.BigInteger, nullable=False),
        sa.Column("pool_version", sa.BigInteger, nullable=False),
        sa.Column("label_version", sa.BigInteger, nullable=False),
        sa.Column("settings_version", sa.BigInteger, nullable=False),
        sa.Column("class_epoch", sa.BigInteger, nullable=False),
        sa.Column("row_count", sa.BigInteger, nullable=False),
        sa.PrimaryKeyConstraint("pool_id", "version", name="models_pkey"),
    )
    op.create_table(
        "embedding_requests",
        sa.Column("id", sa.Text, nullable=False),
        sa.Column("pool_id", sa.Integer, nullable=False),
        sa.Column("queue", sa.Text, nullable=False),
        sa.Column("embedder", sa.JSON, nullable=False),
        sa.Column("inputs", sa.JSON, nullable=False),
        sa.Column("worker", sa.Text),
        sa.Column("answered", sa.Boolean, nullable=False),
        sa.Column("vectors", sa.LargeBinary),
        sa.Column("error", sa.Text),
        sa.Column("position", sa.Integer),
        sa.Column("predictions", sa.JSON),
        sa.Column("created_at", sa.Double, nullable=False),
        sa.PrimaryKeyConstraint("id", name="embedding_requests_pkey"),
    )


def _suggestions() -> None:
    op.create_table(
        "suggestions",
        sa.Column("key", sa.BigInteger, nullable=False),
        sa.Column("source", sa.Text, nullable=False),
        sa.Column("label", sa.Text, nullable=False),
        sa.Column("confidence", sa.Double),
        sa.Column("class_epoch", sa.BigInteger, nullable=False),
        sa.PrimaryKeyConstraint("key", "source", name="suggestions_pkey"),
    )
