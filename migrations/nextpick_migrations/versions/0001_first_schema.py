"""The first schema."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

_KEY = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
_JSON = sa.JSON(none_as_null=True)
_LABEL = _JSON.with_variant(sa.Text(), "sqlite")


def upgrade() -> None:
    op.create_table(
        "api_keys",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("scopes", _JSON, nullable=False),
        sa.Column("pools", _JSON, nullable=True),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.Column("revoked_at", sa.Double(), nullable=True),
        sa.PrimaryKeyConstraint("id", name=op.f("api_keys_pkey")),
        sa.UniqueConstraint("digest", name=op.f("api_keys_digest_key")),
    )
    op.create_table(
        "chunks",
        sa.Column("id", _KEY, nullable=False),
        sa.Column("layer_id", sa.BigInteger(), nullable=False),
        sa.Column("version", sa.BigInteger(), nullable=False),
        sa.Column("rows", sa.LargeBinary(), nullable=False),
        sa.Column("counts", sa.LargeBinary(), nullable=True),
        sa.Column("numbers", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("chunks_pkey")),
        sqlite_autoincrement=True,
    )
    op.create_index("chunks_by_layer", "chunks", ["layer_id", "version"], unique=False)
    op.create_table(
        "embedded_items",
        sa.Column("layer_id", sa.BigInteger(), nullable=False),
        sa.Column("key", sa.BigInteger(), nullable=False),
        sa.Column("since", sa.BigInteger(), nullable=False),
        sa.Column("digest", sa.Text(), nullable=True),
        sa.Column("cause", sa.Text(), nullable=True),
        sa.PrimaryKeyConstraint("layer_id", "key", name=op.f("embedded_items_pkey")),
    )
    op.create_index("embedded_items_by_key", "embedded_items", ["key"], unique=False)
    op.create_index(
        "embedded_items_skipped",
        "embedded_items",
        ["layer_id", "key"],
        unique=False,
        postgresql_where=sa.text("cause IS NOT NULL"),
        sqlite_where=sa.text("cause IS NOT NULL"),
    )
    op.create_table(
        "embedding_runs",
        sa.Column("pool_id", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("embedder", sa.Text(), nullable=False),
        sa.Column("model", sa.Text(), nullable=True),
        sa.Column("purpose", sa.Text(), nullable=False),
        sa.Column("step", sa.Text(), nullable=False),
        sa.Column("version", sa.BigInteger(), server_default="0", nullable=False),
        sa.Column("again", sa.Boolean(), nullable=False),
        sa.Column("layer_id", sa.BigInteger(), nullable=True),
        sa.Column("starts", _JSON, nullable=True),
        sa.Column("handed_out", sa.BigInteger(), server_default="0", nullable=False),
        sa.Column("total", sa.BigInteger(), server_default="0", nullable=False),
        sa.Column("done", sa.BigInteger(), server_default="0", nullable=False),
        sa.Column("error", sa.Text(), nullable=True),
        sa.PrimaryKeyConstraint("pool_id", name=op.f("embedding_runs_pkey")),
    )
    op.create_table(
        "erased_items",
        sa.Column("pool_id", sa.Integer(), nullable=False),
        sa.Column("digest", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("pool_id", "digest", name=op.f("erased_items_pkey")),
    )
    op.create_table(
        "item_facts",
        sa.Column("field", sa.Text(), nullable=False),
        sa.Column("key", sa.BigInteger(), nullable=False),
        sa.Column("since", sa.BigInteger(), nullable=False),
        sa.Column("until", sa.BigInteger(), nullable=True),
        sa.Column("value", sa.Text(), nullable=True),
        sa.PrimaryKeyConstraint("field", "key", "since", name=op.f("item_facts_pkey")),
    )
    op.create_index(
        "item_facts_ended",
        "item_facts",
        ["key"],
        unique=False,
        postgresql_where=sa.text("until IS NOT NULL"),
        sqlite_where=sa.text("until IS NOT NULL"),
    )
    op.create_table(
        "item_states",
        sa.Column("key", _KEY, autoincrement=False, nullable=False),
        sa.Column("label", _LABEL, nullable=True),
        sa.Column("votes", sa.Integer(), nullable=False),
        sa.Column("complete", sa.Boolean(), nullable=False),
        sa.Column("retired", sa.Boolean(), nullable=False),
        sa.Column("labelled_at", sa.Double(), nullable=True),
        sa.Column("origin", _JSON, nullable=True),
        sa.PrimaryKeyConstraint("key", name=op.f("item_states_pkey")),
    )
    op.create_table(
        "items",
        sa.Column("key", _KEY, autoincrement=False, nullable=False),
        sa.Column("pool_id", sa.Integer(), nullable=False),
        sa.Column("id", sa.Text().with_variant(sa.Text(collation="C"), "postgresql"), nullable=False),
        sa.PrimaryKeyConstraint("key", name=op.f("items_pkey")),
        sa.UniqueConstraint("pool_id", "id", name=op.f("items_pool_id_id_key")),
    )
    op.create_table(
        "job_totals",
        sa.Column("pool_id", sa.Integer(), nullable=False),
        sa.Column("strategy", sa.Text(), nullable=False),
        sa.Column("measure", sa.Text(), nullable=False),
        sa.Column("bucket", sa.Integer(), nullable=False),
        sa.Column("count", sa.BigInteger(), nullable=False),
        sa.Column("seconds", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("pool_id", "strategy", "measure", "bucket", name=op.f("job_totals_pkey")),
    )
    op.create_table(
        "jobs",
        sa.Column("seq", _KEY, nullable=False),
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("pool_id", sa.Integer(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("trigger", sa.Text(), nullable=False),
        sa.Column("queue", sa.Text(), nullable=False),
        sa.Column("strategy", sa.Text(), nullable=True),
        sa.Column("params", _JSON, nullable=False),
        sa.Column("batch_size", sa.Integer(), nullable=True),
        sa.Column("seed", sa.BigInteger(), nullable=False),
        sa.Column("filter", _JSON, nullable=True),
        sa.Column("version", sa.BigInteger(), server_default="0", nullable=False),
        sa.Column("label_version", sa.BigInteger(), server_default="0", nullable=False),
        sa.Column("settings_version", sa.BigInteger(), server_default="0", nullable=False),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("attempt", sa.BigInteger(), server_default="0", nullable=False),
        sa.Column("failures", sa.BigInteger(), server_default="0", nullable=False),
        sa.Column("worker", sa.Text(), nullable=True),
        sa.Column("lease_expires_at", sa.Double(), nullable=True),
        sa.Column("progress", sa.Double(), server_default="0", nullable=False),
        sa.Column("phase", sa.Text(), nullable=True),
        sa.Column("error", sa.Text(), nullable=True),
        sa.Column("warnings", _JSON, nullable=True),
        sa.Column("diagnostics", _JSON, nullable=True),
        sa.Column("phases", _JSON, nullable=True),
        sa.Column("result_count", sa.BigInteger(), server_default="0", nullable=False),
        sa.Column("request_id", sa.Text(), nullable=True),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.Column("started_at", sa.Double(), nullable=True),
        sa.Column("finished_at", sa.Double(), nullable=True),
        sa.Column("inputs", _JSON, nullable=True),
        sa.Column("output", _JSON, nullable=True),
        sa.PrimaryKeyConstraint("seq", name=op.f("jobs_pkey")),
        sa.UniqueConstraint("id", name=op.f("jobs_id_key")),
        sqlite_autoincrement=True,
    )
    op.create_index("jobs_by_pool", "jobs", ["pool_id", "kind", "seq"], unique=False)
    op.create_index("jobs_by_state", "jobs", ["state", "pool_id"], unique=False)
    op.create_table(
        "label_events",
        sa.Column("id", _KEY, nullable=False),
        sa.Column("pool_id", sa.Integer(), nullable=False),
        sa.Column("key", sa.BigInteger(), nullable=False),
        sa.Column("label", _LABEL, nullable=True),
        sa.Column("annotator", sa.Text(), nullable=True),
        sa.Column("key_name", sa.Text(), nullable=True),
        sa.Column("source", sa.Text(), nullable=False),
        sa.Column("final", sa.Boolean(), nullable=False),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.Column("since", sa.BigInteger(), nullable=False),
        sa.Column("until", sa.BigInteger(), nullable=True),
        sa.PrimaryKeyConstraint("id", name=op.f("label_events_pkey")),
        sqlite_autoincrement=True,
    )
    op.create_index("label_events_by_item", "label_events", ["key"], unique=False)
    op.create_index("label_events_by_pool", "label_events", ["pool_id", "since"], unique=False)
    op.create_table(
        "layers",
        sa.Column("id", _KEY, nullable=False),
        sa.Column("pool_id", sa.Integer(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("uid", sa.Text(), nullable=False),
        sa.Column("meta", _JSON, nullable=False),
        sa.Column("since", sa.BigInteger(), nullable=True),
        sa.Column("until", sa.BigInteger(), nullable=True),
        sa.PrimaryKeyConstraint("id", name=op.f("layers_pkey")),
        sqlite_autoincrement=True,
    )
    op.create_index("layers_by_pool", "layers", ["pool_id"], unique=False)
    op.create_table(
        "leases",
        sa.Column("key", sa.BigInteger(), nullable=False),
        sa.Column("annotator", sa.Text(), nullable=False),
        sa.Column("expires_at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("key", "annotator", name=op.f("leases_pkey")),
    )
    op.create_index("leases_by_annotator", "leases", ["annotator", "key"], unique=False)
    op.create_table(
        "offers",
        sa.Column("key", _KEY, autoincrement=False, nullable=False),
        sa.Column("pool_id", sa.Integer(), nullable=False),
        sa.Column("position", sa.BigInteger(), nullable=False),
        sa.Column("wanted", sa.Integer(), nullable=False),
        sa.Column("voted", sa.Boolean(), nullable=False),
        sa.Column("skipped", sa.Boolean(), nullable=False),
        sa.Column("pick", _JSON, nullable=False),
        sa.PrimaryKeyConstraint("key", name=op.f("offers_pkey")),
    )
    op.create_index("offers_in_order", "offers", ["pool_id", "position"], unique=False)
    op.create_table(
        "picks",
        sa.Column("key", _KEY, autoincrement=False, nullable=False),
        sa.Column("arm", sa.Text(), nullable=False),
        sa.Column("origin", _JSON, nullable=False),
        sa.PrimaryKeyConstraint("key", name=op.f("picks_pkey")),
    )
    op.create_table(
        "pools",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("name", sa.Text(), nullable=True),
        sa.Column("settings", _JSON, nullable=False),
        sa.Column("settings_version", sa.BigInteger(), server_default="0", nullable=False),
        sa.Column("classes", _JSON, nullable=False),
        sa.Column("classes_ordered", sa.Boolean(), nullable=False),
        sa.Column("class_epoch", sa.BigInteger(), server_default="0", nullable=False),
        sa.Column("version", sa.BigInteger(), server_default="0", nullable=False),
        sa.Column("tidied_version", sa.BigInteger(), server_default="0", nullable=False),
        sa.Column("label_version", sa.BigInteger(), server_default="0", nullable=False),
        sa.Column("row_count", sa.BigInteger(), server_default="0", nullable=False),
        sa.Column("item_count", sa.BigInteger(), server_default="0", nullable=False),
        sa.Column("labelled_count", sa.BigInteger(), server_default="0", nullable=False),
        sa.Column("done_count", sa.BigInteger(), server_default="0", nullable=False),
        sa.Column("round", sa.BigInteger(), server_default="0", nullable=False),
        sa.Column("live_job", sa.BigInteger(), nullable=True),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("pools_pkey")),
        sa.UniqueConstraint("name", name=op.f("pools_name_key")),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "receipts",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("fingerprint", sa.Text(), nullable=False),
        sa.Column("answer", sa.Text(), nullable=True),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("receipts_pkey")),
    )
    op.create_index("receipts_by_age", "receipts", ["created_at"], unique=False)
    op.create_table(
        "results",
        sa.Column("job_seq", sa.BigInteger(), nullable=False),
        sa.Column("rank", sa.Integer(), nullable=False),
        sa.Column("key", sa.BigInteger(), nullable=False),
        sa.Column("score", sa.Double(), nullable=False),
        sa.Column("details", _JSON, nullable=False),
        sa.PrimaryKeyConstraint("job_seq", "rank", name=op.f("results_pkey")),
    )
    op.create_table(
        "skips",
        sa.Column("key", sa.BigInteger(), nullable=False),
        sa.Column("annotator", sa.Text(), nullable=False),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("key", "annotator", name=op.f("skips_pkey")),
    )
    op.create_table(
        "snapshot_writers",
        sa.Column("pool_id", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("token", sa.Text(), nullable=False),
        sa.Column("expires_at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("pool_id", name=op.f("snapshot_writers_pkey")),
    )
    op.create_table(
        "snapshots",
        sa.Column("pool_id", sa.Integer(), nullable=False),
        sa.Column("version", sa.BigInteger(), nullable=False),
        sa.Column("labelled_count", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("pool_id", "version", name=op.f("snapshots_pkey")),
    )
    op.create_table(
        "upload_parts",
        sa.Column("upload_id", sa.Text(), nullable=False),
        sa.Column("number", sa.Integer(), nullable=False),
        sa.Column("token", sa.Text(), nullable=False),
        sa.Column("format", sa.Text(), nullable=False),
        sa.Column("size", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("upload_id", "number", name=op.f("upload_parts_pkey")),
    )
    op.create_table(
        "upload_pieces",
        sa.Column("upload_id", sa.Text(), nullable=False),
        sa.Column("token", sa.Text(), nullable=False),
        sa.Column("position", sa.Integer(), nullable=False),
        sa.Column("content", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("upload_id", "token", "position", name=op.f("upload_pieces_pkey")),
    )
    op.create_table(
        "uploads",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("pool_id", sa.Integer(), nullable=False),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.Column("result", _JSON, nullable=True),
        sa.PrimaryKeyConstraint("id", name=op.f("uploads_pkey")),
    )
    op.create_table(
        "webhook_messages",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("pool_id", sa.Integer(), nullable=False),
        sa.Column("job_id", sa.Text(), nullable=False),
        sa.Column("body", sa.Text(), nullable=False),
        sa.Column("failures", sa.BigInteger(), server_default="0", nullable=False),
        sa.Column("due_at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("webhook_messages_pkey")),
    )
    op.create_index("webhook_messages_by_pool", "webhook_messages", ["pool_id"], unique=False)
    op.create_index("webhook_messages_by_time", "webhook_messages", ["due_at"], unique=False)
    op.create_table(
        "webhooks",
        sa.Column("pool_id", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("url", sa.Text(), nullable=False),
        sa.Column("secret", sa.Text(), nullable=False),
        sa.Column("states", _JSON, nullable=False),
        sa.Column("kinds", _JSON, nullable=False),
        sa.Column("delivered", sa.BigInteger(), server_default="0", nullable=False),
        sa.Column("abandoned", sa.BigInteger(), server_default="0", nullable=False),
        sa.Column("last_error", sa.Text(), nullable=True),
        sa.PrimaryKeyConstraint("pool_id", name=op.f("webhooks_pkey")),
    )
    op.create_table(
        "workers",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("device", sa.Text(), nullable=False),
        sa.Column("queues", _JSON, nullable=False),
        sa.Column("started_at", sa.Double(), nullable=False),
        sa.Column("seen_at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("workers_pkey")),
    )
    if op.get_bind().dialect.name == "postgresql":
        # Floats do not compress, and trying costs most of an upload's time.
        for table, column in (("chunks", "rows"), ("chunks", "numbers"), ("upload_pieces", "content")):
            op.execute(f'ALTER TABLE {table} ALTER COLUMN "{column}" SET STORAGE EXTERNAL')
