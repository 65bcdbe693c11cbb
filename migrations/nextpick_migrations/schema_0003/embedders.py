"""Describes how each embedding space is made, and adds the tables for pinned and exported embedders."""

import json
import re
from typing import Any

import sqlalchemy as sa
from alembic import op

# No model can be loaded here, so the lengths of others are taken to be the usual one.
_LENGTHS = {
    "sentence-transformers/all-MiniLM-L6-v2": 256,
    "sentence-transformers/all-MiniLM-L12-v2": 128,
    "sentence-transformers/all-mpnet-base-v2": 384,
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2": 128,
}
_USUAL_LENGTH = 512
_ABOUT_A_TOKEN = re.compile(r"[^\W\u2e80-\ud7ff]{1,8}|\S")
_ROW_BITS = 32

layers = sa.table("layers", *map(sa.column, ("id", "pool_id", "kind", "until")), sa.column("meta", sa.JSON))
models = sa.table("models", sa.column("pool_id"), sa.column("version"), sa.column("card", sa.JSON))
facts = sa.table("item_facts", sa.column("key", sa.BigInteger), *map(sa.column, ("field", "until", "value")))


def upgrade() -> None:
    _create_tables()
    conn = op.get_bind()
    for layer in conn.execute(sa.select(layers).where(layers.c.kind == "embedding")).all():
        if embedder := layer.meta.get("embedder"):
            meta = layer.meta | {"embedder": _described(embedder)}
            if embedder["field"] == "text" and layer.until is None and _has_cut(layer.pool_id, embedder):
                meta["cut"] = True
            conn.execute(layers.update().where(layers.c.id == layer.id).values(meta=meta))
    for pool_id, version, card in conn.execute(sa.select(models)).all():
        if card is not None:
            card |= {"format": 2, "embedder": card.get("embedder") and _described(card["embedder"])}
            which = (models.c.pool_id == pool_id) & (models.c.version == version)
            conn.execute(models.update().where(which).values(card=card))


def _described(embedder: dict[str, Any]) -> dict[str, Any]:
    """Release 0.1 named no method, and pooled a transformer's states by itself. Both releases cut texts."""
    pooling = "modules" if embedder.get("method") else "plain"
    kept = {name: embedder.get(name) for name in ("model", "revision", "field")}
    return kept | {"pooling": pooling, "max_tokens": None, "prompts": False}


def _has_cut(pool_id: int, embedder: dict[str, Any]) -> bool:
    length = _LENGTHS.get(embedder["model"], _USUAL_LENGTH) - 2
    in_pool = facts.c.key.between(pool_id << _ROW_BITS, ((pool_id + 1) << _ROW_BITS) - 1)
    query = sa.select(facts.c.value).where(
        facts.c.field == "data", in_pool, facts.c.until.is_(None), sa.func.length(facts.c.value) > length
    )
    with op.get_bind().execute(query.execution_options(yield_per=100)) as found:
        texts = (json.loads(value).get("text") for value in found.scalars())
        return any(isinstance(text, str) and len(_ABOUT_A_TOKEN.findall(text)) > length for text in texts)


def _create_tables() -> None:
    op.create_table(
        "pinned_models",
        sa.Column("pool_id", sa.Integer, nullable=False),
        sa.Column("model", sa.Text, nullable=False),
        sa.Column("revision", sa.Text, nullable=False),
        sa.PrimaryKeyConstraint("pool_id", "model", name="pinned_models_pkey"),
    )
    op.create_table(
        "encoders",
        sa.Column("pool_id", sa.Integer, nullable=False),
        sa.Column("digest", sa.Text, nullable=False),
        sa.Column("upload", sa.Text, nullable=False),
        sa.Column("runtime", sa.Text, nullable=False),
        sa.Column("files", sa.JSON, nullable=False),
        sa.PrimaryKeyConstraint("pool_id", "digest", name="encoders_pkey"),
    )
    op.create_table(
        "encoder_parts",
        sa.Column("pool_id", sa.Integer, nullable=False),
        sa.Column("upload", sa.Text, nullable=False),
        sa.Column("file", sa.Text, nullable=False),
        sa.Column("part", sa.Integer, nullable=False),
        sa.Column("content", sa.LargeBinary, nullable=False),
        sa.PrimaryKeyConstraint("pool_id", "upload", "file", "part", name="encoder_parts_pkey"),
    )
