"""The schema. Times are seconds since 1970.

An item's `key` is its pool's id times 2³² plus its row in the pool's arrays, so one range of keys is one
pool, and no index competes with the lookup by id.

A row with `since` and `until` holds in the versions `since <= v < until`. A snapshot is staged at the
pool's version plus one, where nobody reads, and goes live when the pool's version is raised.
"""

import json
from typing import Any

import sqlalchemy as sa
from sqlalchemy import BigInteger, Boolean, Column, Double, Index, Integer, LargeBinary, Table, Text

metadata = sa.MetaData(
    naming_convention={"pk": "%(table_name)s_pkey", "uq": "%(table_name)s_%(column_0_N_name)s_key"}
)


class _JsonAsText(sa.TypeDecorator[Any]):
    impl = Text
    cache_ok = True

    def process_bind_param(self, value: Any, dialect: sa.Dialect) -> str | None:
        return None if value is None else json.dumps(value)

    def process_result_value(self, value: str | None, dialect: sa.Dialect) -> Any:
        return None if value is None else json.loads(value)


Json = sa.JSON(none_as_null=True)
# In a JSON column SQLite would turn a label that is a bare number into a number of its own, and lose digits.
Label = Json.with_variant(_JsonAsText(), "sqlite")
# Only an INTEGER primary key is SQLite's row id, which has 64 bits too.
Key = BigInteger().with_variant(Integer, "sqlite")


def required(name: str, kind: Any, **options: Any) -> Column[Any]:
    return Column(name, kind, nullable=False, **options)


def counter(name: str) -> Column[Any]:
    return required(name, BigInteger, server_default="0")


def item_key() -> Column[Any]:
    return Column("key", Key, primary_key=True, autoincrement=False)


def partial_index(name: str, *columns: str, where: str) -> Index:
    return Index(name, *columns, postgresql_where=sa.text(where), sqlite_where=sa.text(where))


pools = Table(
    "pools",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("name", Text, unique=True),  # Null once deleted, until its rows are gone.
    required("settings", Json),
    counter("settings_version"),
    required("classes", Json),
    required("classes_ordered", Boolean),  # False while the order is only that in which labels came.
    counter("class_epoch"),
    counter("version"),
    counter("tidied_version"),
    counter("label_version"),
    counter("row_count"),
    counter("item_count"),
    counter("labelled_count"),
    counter("done_count"),  # Items in the pool that need no further label.
    counter("round"),
    Column("live_job", BigInteger),
    required("created_at", Double),
    counter("edited_version"),  # The `settings_version` of the last change that was not a suggestion.
    counter("consensus_epoch"),  # Rises when items' labels change although their votes do not.
    sqlite_autoincrement=True,
)

# Apart from `pools`, which every poll reads, since a table may have thousands of columns.
pool_columns = Table(
    "pool_columns",
    metadata,
    Column("pool_id", Integer, primary_key=True, autoincrement=False),
    required("description", Json),
)

items = Table(
    "items",
    metadata,
    item_key(),
    required("pool_id", Integer),
    # Byte order builds the index faster than a locale's, and ids are only ever compared for equality.
    required("id", Text().with_variant(Text(collation="C"), "postgresql")),
    sa.UniqueConstraint("pool_id", "id"),
)

item_facts = Table(
    "item_facts",
    metadata,
    Column("field", Text, primary_key=True),  # data, metadata, label_cells or absent
    Column("key", BigInteger, primary_key=True),
    Column("since", BigInteger, primary_key=True),
    Column("until", BigInteger),
    Column("value", Text),
    partial_index("item_facts_ended", "key", where="until IS NOT NULL"),
)

erased_items = Table(
    "erased_items",
    metadata,
    Column("pool_id", Integer, primary_key=True),
    Column("digest", Text, primary_key=True),
)

layers = Table(
    "layers",
    metadata,
    Column("id", Key, primary_key=True),
    required("pool_id", Integer),
    required("kind", Text),
    required("uid", Text),  # Names a worker's copy. A new one makes the workers drop theirs.
    required("meta", Json),
    Column("since", BigInteger),  # Null while a layer is filled behind the scenes.
    Column("until", BigInteger),
    Index("layers_by_pool", "pool_id"),
    sqlite_autoincrement=True,
)

chunks = Table(
    "chunks",
    metadata,
    Column("id", Key, primary_key=True),
    required("layer_id", BigInteger),
    required("version", BigInteger),
    required("rows", LargeBinary),  # Little-endian int32, like `counts`.
    Column("counts", LargeBinary),
    required("numbers", LargeBinary),  # Little-endian float32.
    Index("chunks_by_layer", "layer_id", "version"),
    sqlite_autoincrement=True,
)

embedding_runs = Table(
    "embedding_runs",
    metadata,
    Column("pool_id", Integer, primary_key=True, autoincrement=False),
    required("embedder", Text),  # The pool's setting when the run began.
    Column("model", Text),
    # The pool's `first` vectors, which are `partial` if the queue uses them as they come; an `update` of
    # them; or a `change` of model.
    required("purpose", Text),
    required("step", Text),  # plan, fill or publish; then done or failed.
    counter("version"),
    required("again", Boolean),  # Data has come since that version.
    Column("layer_id", BigInteger),
    counter("handed_out"),  # Items, of those that are due. Their order is the artifact of the run's job.
    counter("total"),
    counter("done"),
    Column("error", Text),
)

embedded_items = Table(
    "embedded_items",
    metadata,
    Column("layer_id", BigInteger, primary_key=True),
    Column("key", BigInteger, primary_key=True),
    required("since", BigInteger),  # Of the item's data that was read.
    Column("digest", Text),  # Of its text or image reference.
    Column("cause", Text),  # Why it was skipped.
    Index("embedded_items_by_key", "key"),
    partial_index("embedded_items_skipped", "layer_id", "key", where="cause IS NOT NULL"),
)

snapshots = Table(
    "snapshots",
    metadata,
    Column("pool_id", Integer, primary_key=True),
    Column("version", BigInteger, primary_key=True),
    required("labelled_count", BigInteger),
    Column("first_row", BigInteger),  # The rows that the pool had before. Null if not recorded.
)

snapshot_writers = Table(
    "snapshot_writers",
    metadata,
    Column("pool_id", Integer, primary_key=True, autoincrement=False),
    required("token", Text),
    required("expires_at", Double),
)

uploads = Table(
    "uploads",
    metadata,
    Column("id", Text, primary_key=True),
    required("pool_id", Integer),
    required("created_at", Double),
    Column("result", Json),
)

upload_parts = Table(
    "upload_parts",
    metadata,
    Column("upload_id", Text, primary_key=True),
    Column("number", Integer, primary_key=True),
    required("token", Text),
    required("format", Text),
    required("size", BigInteger),
)

upload_pieces = Table(
    "upload_pieces",
    metadata,
    Column("upload_id", Text, primary_key=True),
    Column("token", Text, primary_key=True),
    Column("position", Integer, primary_key=True),
    required("content", LargeBinary),
)

label_events = Table(
    "label_events",
    metadata,
    Column("id", Key, primary_key=True),
    required("pool_id", Integer),
    required("key", BigInteger),
    Column("label", Label),  # Null is a retraction.
    Column("annotator", Text),
    Column("key_name", Text),
    required("source", Text),
    required("final", Boolean),  # A reviewer's decision, which overrules the item's other votes.
    required("created_at", Double),
    required("since", BigInteger),  # In the pool's label versions.
    Column("until", BigInteger),
    # A vote that came when another had taken the item's one place. It waits for review.
    required("late", Boolean, server_default=sa.false()),
    required("further", Boolean, server_default=sa.false()),  # The queue asked about a labelled item again.
    Column("snapshot", BigInteger),  # The pool version that imported it, or 0 if that was not recorded.
    Index("label_events_by_item", "key"),
    Index("label_events_by_pool", "pool_id", "since"),
    sqlite_autoincrement=True,
)

withdrawals = Table(
    "withdrawals",
    metadata,
    Column("pool_id", Integer, primary_key=True),
    Column("number", Integer, primary_key=True),
    Column("annotator", Text),
    Column("snapshot", BigInteger),
    required("labels", BigInteger),
    required("since", BigInteger),  # The votes that it ended have `since < until <= last`.
    required("last", BigInteger),
    required("class_epoch", BigInteger),
    required("created_at", Double),
    Column("undone_at", Double),
)

reliabilities = Table(
    "reliabilities",
    metadata,
    Column("pool_id", Integer, primary_key=True),
    Column("annotator", Text, primary_key=True),  # Empty for the labels that name nobody.
    required("value", Double),  # The error rate, with its interval.
    required("low", Double),
    required("high", Double),
    required("far_worse", Boolean),
    required("confusions", Json),
    required("class_epoch", BigInteger),
)

assessments = Table(
    "assessments",
    metadata,
    Column("pool_id", Integer, primary_key=True, autoincrement=False),
    required("label_version", BigInteger),
    required("confidences", LargeBinary),  # Little-endian float16 by row, NaN where there is none.
)

class_renames = Table(
    "class_renames",
    metadata,
    Column("pool_id", Integer, primary_key=True),
    Column("epoch", BigInteger, primary_key=True),  # The class epoch that the renaming began.
    required("names", Json),  # Old to new.
)

# Classes that an annotator's label brought in, and that go again with their last label.
provisional_classes = Table(
    "provisional_classes",
    metadata,
    Column("pool_id", Integer, primary_key=True),
    Column("name", Text, primary_key=True),
    required("since", BigInteger),  # The label version before its first label.
)

item_states = Table(
    "item_states",
    metadata,
    item_key(),
    Column("label", Label),  # The consensus of the item's live label events.
    required("votes", Integer),
    required("complete", Boolean),
    required("retired", Boolean),
    Column("labelled_at", Double),
    Column("origin", Json),  # How it was picked: arm, job, strategy, round and rank.
)

skips = Table(
    "skips",
    metadata,
    Column("key", BigInteger, primary_key=True),
    Column("annotator", Text, primary_key=True),
    required("created_at", Double),
    Column("note", Text),
)

offers = Table(
    "offers",
    metadata,
    item_key(),
    required("pool_id", Integer),
    required("position", BigInteger),
    required("wanted", Integer),  # Labels still to come, which is how many may lease it at once.
    required("voted", Boolean),
    required("skipped", Boolean),
    required("pick", Json),
    required("again", Boolean, server_default=sa.false()),  # For one more answer on a labelled item.
    required("experts_only", Boolean, server_default=sa.false()),
    Column("prefer", Json),  # Annotators who get it while they are at work.
    Index("offers_in_order", "pool_id", "position"),
)

# Labelled items that a poll without an annotator was shown. The next label of one is a further vote.
shown_again = Table("shown_again", metadata, item_key())

picks = Table(
    "picks",
    metadata,
    item_key(),
    required("arm", Text),
    required("origin", Json),
)

leases = Table(
    "leases",
    metadata,
    Column("key", BigInteger, primary_key=True),
    Column("annotator", Text, primary_key=True),
    required("expires_at", Double),
    Column("sessions", Json),  # The annotator's tabs or devices that were shown the item.
    Index("leases_by_annotator", "annotator", "key"),
)

goals = Table(
    "goals",
    metadata,
    Column("pool_id", Integer, primary_key=True, autoincrement=False),
    required("step", BigInteger),
    required("job", BigInteger),
    required("goal", Json),  # The setting that was judged.
    Column("basis", Json),
    required("done_count", BigInteger),
    required("decided_at", Double),
    required("verdict", Json),
    required("rule_state", Json),
    required("state", Text, server_default="working"),  # The verdict's.
)

audits = Table(
    "audits",
    metadata,
    Column("pool_id", Integer, primary_key=True),
    Column("number", Integer, primary_key=True),
    required("strata", Json),
    required("allowed", BigInteger),
    required("risk", Double),
    required("bet", Double),
    required("seed", BigInteger),
    required("confidence", Double),
    required("labels", Json),
    required("version", BigInteger),
    Column("model", Integer),
    required("class_epoch", BigInteger),
    required("settings_version", BigInteger),
    required("label_version", BigInteger),
    Column("cut", BigInteger),
    required("drawn", BigInteger),
    required("reach", Double),
    required("created_at", Double),
    Column("ended_at", Double),
    Column("experts", Json),
    required("superseded", Boolean, server_default=sa.false()),
)

machine_labels = Table(
    "machine_labels",
    metadata,
    Column("key", BigInteger, primary_key=True),
    Column("audit", Integer, primary_key=True),  # Its number.
    required("rank", BigInteger),
    required("label_index", Integer),  # In the audit's labels.
    required("chance", Double),  # Of being wrong, as estimated.
    required("drawn_at", Double),  # On the audit's own clock.
    required("by_person", Boolean, server_default=sa.false()),
)

jobs = Table(
    "jobs",
    metadata,
    Column("seq", Key, primary_key=True),
    required("id", Text, unique=True),
    required("pool_id", Integer),
    required("kind", Text),
    required("trigger", Text),
    required("queue", Text),
    Column("strategy", Text),
    required("params", Json),
    Column("batch_size", Integer),
    required("seed", BigInteger),
    Column("filter", Json),
    counter("version"),
    counter("label_version"),
    counter("settings_version"),
    required("state", Text),
    counter("attempt"),
    counter("failures"),
    Column("worker", Text),
    Column("lease_expires_at", Double),
    required("progress", Double, server_default="0"),
    Column("phase", Text),
    Column("error", Text),
    Column("warnings", Json),
    Column("diagnostics", Json),
    Column("phases", Json),
    counter("result_count"),
    Column("request_id", Text),
    required("created_at", Double),
    Column("started_at", Double),
    Column("finished_at", Double),
    Column("inputs", Json),  # The pool as it was. Dropped when the job ends.
    Column("output", Json),
    # The job that this one is a part of. While a part is queued, `worker` is the one that it is meant for.
    Column("parent", BigInteger),
    Column("gpu_until", Double),  # So long a heavy job that is queued may be left to a GPU worker.
    required("pruned", Boolean, server_default=sa.false()),  # Its results and output are gone.
    partial_index("jobs_unpruned", "pool_id", "kind", "seq", where="NOT pruned"),
    Index("jobs_by_time", "created_at"),
    partial_index("jobs_by_parent", "parent", where="parent IS NOT NULL"),
    Index("jobs_by_pool", "pool_id", "kind", "seq"),
    partial_index("jobs_that_rank", "pool_id", "seq", where="kind IN ('select', 'goal')"),
    Index("jobs_by_state", "state", "pool_id"),
    sqlite_autoincrement=True,
)

results = Table(
    "results",
    metadata,
    Column("job_seq", BigInteger, primary_key=True),
    Column("rank", Integer, primary_key=True),
    required("key", BigInteger),
    required("score", Double),
    required("details", Json),
)

suggestions = Table(
    "suggestions",
    metadata,
    Column("key", BigInteger, primary_key=True),
    Column("source", Text, primary_key=True),
    required("label", Text),  # JSON, with the names of `class_epoch`.
    Column("confidence", Double),
    required("class_epoch", BigInteger),
    Column("error", Text),  # Why `label` is JSON's null.
)

artifacts = Table(
    "artifacts",
    metadata,
    Column("job_seq", BigInteger, primary_key=True, autoincrement=False),
    required("pool_id", Integer),
    required("content", LargeBinary),
)

models = Table(
    "models",
    metadata,
    Column("pool_id", Integer, primary_key=True),
    Column("version", Integer, primary_key=True),
    Column("card", Json),  # Null once removed, like the other large columns.
    Column("onnx", LargeBinary),
    required("layer_id", BigInteger),
    required("pool_version", BigInteger),
    required("label_version", BigInteger),
    required("settings_version", BigInteger),
    required("class_epoch", BigInteger),
    required("row_count", BigInteger),
    Column("erased_at", Double),  # When an item that it has seen was erased.
    Column("training_labels", LargeBinary),
    Column("tuned", Text),  # A digest of `tuned_weights`.
    Column("tuned_weights", LargeBinary),
)

live_models = Table(
    "live_models",
    metadata,
    Column("pool_id", Integer, primary_key=True, autoincrement=False),
    required("version", Integer),
    required("promoted", Boolean),
)

pinned_models = Table(
    "pinned_models",
    metadata,
    Column("pool_id", Integer, primary_key=True),
    Column("model", Text, primary_key=True),
    required("revision", Text),
)

encoders = Table(
    "encoders",
    metadata,
    Column("pool_id", Integer, primary_key=True),
    Column("digest", Text, primary_key=True),  # Of the embedder's description.
    required("upload", Text),
    required("runtime", Text),
    required("files", Json),
)

encoder_parts = Table(
    "encoder_parts",
    metadata,
    Column("pool_id", Integer, primary_key=True),
    Column("upload", Text, primary_key=True),
    Column("file", Text, primary_key=True),
    Column("part", Integer, primary_key=True),
    required("content", LargeBinary),
)

checkpoints = Table(
    "checkpoints",
    metadata,
    Column("pool_id", Integer, primary_key=True),
    Column("digest", Text, primary_key=True),  # Of what the model learned from.
    required("card", Json),
    required("onnx", LargeBinary),
    required("used_by", BigInteger),  # The last job that needed it.
)

embedding_requests = Table(
    "embedding_requests",
    metadata,
    Column("id", Text, primary_key=True),
    required("pool_id", Integer),
    required("queue", Text),
    required("embedder", Json),
    required("inputs", Json),
    Column("worker", Text),
    required("answered", Boolean),
    Column("vectors", LargeBinary),  # Little-endian float32.
    Column("error", Text),
    Column("position", Integer),
    Column("predictions", Json),
    required("created_at", Double),
)

# Running totals for Prometheus, which must not fall when old jobs are removed.
job_totals = Table(
    "job_totals",
    metadata,
    Column("pool_id", Integer, primary_key=True),
    Column("strategy", Text, primary_key=True),
    Column("measure", Text, primary_key=True),  # A phase, `queued`, `run` or a final state.
    Column("bucket", Integer, primary_key=True),
    required("count", BigInteger),
    required("seconds", Double),
)

workers = Table(
    "workers",
    metadata,
    Column("id", Text, primary_key=True),
    required("device", Text),
    required("queues", Json),
    required("started_at", Double),
    required("seen_at", Double),
)

webhooks = Table(
    "webhooks",
    metadata,
    Column("pool_id", Integer, primary_key=True, autoincrement=False),
    required("url", Text),
    required("secret", Text),
    required("states", Json),
    required("kinds", Json),
    counter("delivered"),
    counter("abandoned"),
    Column("last_error", Text),
    Column("events", Json),
)

webhook_messages = Table(
    "webhook_messages",
    metadata,
    Column("id", Text, primary_key=True),
    required("pool_id", Integer),
    required("job_id", Text),  # Empty for what no job did.
    required("body", Text),
    counter("failures"),
    required("due_at", Double),
    Index("webhook_messages_by_time", "due_at"),
    Index("webhook_messages_by_pool", "pool_id"),
)

api_keys = Table(
    "api_keys",
    metadata,
    Column("id", Text, primary_key=True),
    required("name", Text),
    required("digest", Text, unique=True),
    required("scopes", Json),
    Column("pools", Json),
    required("created_at", Double),
    Column("revoked_at", Double),
    Column("annotator", Text),  # The only name that the key may act under.
)

receipts = Table(
    "receipts",
    metadata,
    Column("id", Text, primary_key=True),  # A digest of the caller and the Idempotency-Key.
    required("fingerprint", Text),
    Column("answer", Text),
    required("created_at", Double),
    Column("pool", Text),  # The one that the request named, if that is known.
    Index("receipts_by_age", "created_at"),
)
