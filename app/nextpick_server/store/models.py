"""A pool's trained models, in numbered versions. Every function that writes needs the pool's lock."""

from dataclasses import dataclass, fields
from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa
from sqlalchemy import ColumnElement, Connection

from nextpick_server.core.errors import Conflict, NotFound
from nextpick_server.core.sql import now
from nextpick_server.core.tables import models
from nextpick_server.store import checkpoints, class_history
from nextpick_server.store.pools import PoolRecord

_KEPT = models.c.card.is_not(None)


@dataclass(frozen=True)
class StoredModel:
    pool_id: int
    version: int
    card: dict[str, Any]
    """What an export's `card.json` says, with the classes under their present names."""
    layer_id: int
    """Of the embeddings that it learned from."""
    pool_version: int
    label_version: int
    settings_version: int

    def is_current(self, pool: PoolRecord) -> bool:
        seen = (self.pool_version, self.label_version, self.settings_version)
        return seen == (pool.version, pool.label_version, pool.settings_version)


def add(conn: Connection, seen: PoolRecord, layer_id: int, card: dict[str, Any], onnx: bytes) -> int:
    """`seen` is the pool as the model saw it. Gives the new version."""
    last = conn.execute(sa.select(sa.func.max(models.c.version)).where(models.c.pool_id == seen.id)).scalar()
    version: int = (last or 0) + 1
    created_at = f"{datetime.fromtimestamp(now(conn), UTC):%Y-%m-%dT%H:%M:%SZ}"
    conn.execute(
        models.insert().values(
            pool_id=seen.id,
            version=version,
            card=card | {"pool": seen.name, "version": version, "created_at": created_at},
            onnx=onnx,
            layer_id=layer_id,
            pool_version=seen.version,
            label_version=seen.label_version,
            settings_version=seen.settings_version,
            class_epoch=seen.class_epoch,
            row_count=seen.row_count,
        )
    )
    return version


def amend(
    conn: Connection, seen: PoolRecord, version: int, figures: dict[str, Any], *, has_all_labels: bool = False
) -> None:
    """Put new figures on a card. `has_all_labels` says that later labels all went to the holdout."""
    own = (models.c.pool_id == seen.id) & (models.c.version == version) & _KEPT
    if (card := conn.execute(sa.select(models.c.card).where(own)).scalar()) is not None:
        labels = {"label_version": seen.label_version} if has_all_labels else {}
        conn.execute(models.update().where(own).values(card=card | figures, **labels))


def newest_first(
    conn: Connection, pool: PoolRecord, *where: ColumnElement[bool], limit: int
) -> list[StoredModel]:
    columns = (models.c[field.name] for field in fields(StoredModel))
    query = sa.select(models.c.class_epoch, *columns).where(models.c.pool_id == pool.id, _KEPT, *where)
    found = []
    for epoch, *values in conn.execute(query.order_by(models.c.version.desc()).limit(limit)).all():
        model, names = StoredModel(*values), class_history.renamed_since(conn, pool, epoch)
        model.card["classes"] = [names.get(name, name) for name in model.card["classes"]]
        found.append(model)
    return found


def newest(conn: Connection, pool: PoolRecord) -> StoredModel | None:
    return next(iter(newest_first(conn, pool, limit=1)), None)


def get(conn: Connection, pool: PoolRecord, version: int | None = None) -> StoredModel:
    """By default the newest."""
    asked = [] if version is None else [models.c.version == version]
    for model in newest_first(conn, pool, *asked, limit=1):
        return model
    if conn.execute(sa.select(models.c.version).where(models.c.pool_id == pool.id, *asked).limit(1)).first():
        which = "The pool's models were" if version is None else f"Model {version} was"
        detail = f"{which} removed by an erasure of items. A new one is trained after each erasure."
        raise Conflict("model_erased", detail)
    if version is not None:
        raise NotFound("model_not_found", f"The pool has no model {version}.", field="model")
    raise Conflict("no_model", f"The pool has no model yet. Train one with POST /pools/{pool.name}/models.")


def onnx(conn: Connection, model: StoredModel) -> bytes:
    query = sa.select(models.c.onnx).where(
        models.c.pool_id == model.pool_id, models.c.version == model.version
    )
    return bytes(conn.execute(query).scalar_one())


def erase(conn: Connection, pool: PoolRecord, first_row: int) -> int:
    """Remove every model that was trained after that row came, and give their number.

    A model learns from unlabelled items too. Its version stays taken, so that it never names another model.
    """
    checkpoints.erase(conn, pool)
    saw_it = models.update().where(models.c.pool_id == pool.id, models.c.row_count > first_row, _KEPT)
    return conn.execute(saw_it.values(card=None, onnx=None)).rowcount
