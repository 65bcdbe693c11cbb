"""A pool's trained models, in numbered versions. Every function that writes needs the pool's lock."""

from collections.abc import Collection
from dataclasses import asdict, dataclass, fields
from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa
from sqlalchemy import ColumnElement, Connection

from nextpick_server.core.errors import Conflict, NotFound
from nextpick_server.core.sql import Now, exists, now, put_row
from nextpick_server.core.tables import live_models, models
from nextpick_server.store import class_history, encoders, pool_columns
from nextpick_server.store.pools import PoolRecord

GRACE_SECONDS = 3600
"""For so long after an erasure, the live version may answer while it has no successor."""

CLEAN = models.c.erased_at.is_(None)
_KEPT = models.c.card.is_not(None) & (CLEAN | (models.c.erased_at > Now() - GRACE_SECONDS))
_IS_LIVE = (live_models.c.pool_id == models.c.pool_id) & (live_models.c.version == models.c.version)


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
    class_epoch: int
    erased_at: float | None
    tuned: str | None
    live: bool
    promoted: bool

    def is_current(self, pool: PoolRecord) -> bool:
        seen = (self.pool_version, self.label_version, self.settings_version)
        return seen == (pool.version, pool.label_version, pool.settings_version)


@dataclass(frozen=True)
class NewModel:
    layer_id: int
    card: dict[str, Any]
    onnx: bytes
    training_labels: bytes
    tuned: str | None = None
    tuned_weights: bytes | None = None


_LIVENESS = {"live": live_models.c.version.is_not(None), "promoted": live_models.c.promoted.is_(True)}
_STORED = sa.select(
    *(_LIVENESS[f.name] if f.name in _LIVENESS else models.c[f.name] for f in fields(StoredModel))
).select_from(models.outerjoin(live_models, _IS_LIVE))


def _own(pool_id: int, version: int) -> ColumnElement[bool]:
    return (models.c.pool_id == pool_id) & (models.c.version == version)


def add(conn: Connection, seen: PoolRecord, new: NewModel) -> int:
    """`seen` is the pool as the model saw it. Gives the new version."""
    last = conn.scalar(sa.select(sa.func.max(models.c.version)).where(models.c.pool_id == seen.id))
    version: int = (last or 0) + 1
    created_at = f"{datetime.fromtimestamp(now(conn), UTC):%Y-%m-%dT%H:%M:%SZ}"
    card = new.card | pool_columns.for_card(conn, seen.id, new.layer_id)
    card |= {"pool": seen.name, "version": version, "created_at": created_at}
    conn.execute(
        models.insert().values(
            **asdict(new) | {"card": card},
            pool_id=seen.id,
            version=version,
            pool_version=seen.version,
            label_version=seen.label_version,
            settings_version=seen.settings_version,
            class_epoch=seen.class_epoch,
            row_count=seen.row_count,
        )
    )
    # Only the highest number has to be remembered, so that it never names another model.
    conn.execute(models.delete().where(models.c.pool_id == seen.id, models.c.card.is_(None), CLEAN))
    return version


def amend(
    conn: Connection, seen: PoolRecord, version: int, figures: dict[str, Any], *, has_all_labels: bool = False
) -> None:
    """Put new figures on a card. `has_all_labels` says that later labels all went to the holdout."""
    own = _own(seen.id, version) & _KEPT
    if (card := conn.scalar(sa.select(models.c.card).where(own))) is not None:
        labels = {"label_version": seen.label_version} if has_all_labels else {}
        conn.execute(models.update().where(own).values(card=card | figures, **labels))


def newest_first(
    conn: Connection, pool: PoolRecord, *where: ColumnElement[bool], limit: int | None = None
) -> list[StoredModel]:
    query = _STORED.where(models.c.pool_id == pool.id, _KEPT, *where).order_by(models.c.version.desc())
    found = [StoredModel(*row) for row in conn.execute(query.limit(limit)).all()]
    for model in found:
        names = class_history.renamed_since(conn, pool, model.class_epoch)
        model.card["classes"] = [names.get(name, name) for name in model.card["classes"]]
    return found


def newest(conn: Connection, pool: PoolRecord) -> StoredModel | None:
    """The newest version that reads the pool's own vectors, and not those of a tuned encoder."""
    return next(iter(newest_first(conn, pool, CLEAN, models.c.tuned.is_(None), limit=1)), None)


def live(conn: Connection, pool: PoolRecord) -> StoredModel | None:
    return next(iter(newest_first(conn, pool, _LIVENESS["live"])), None)


def set_live(conn: Connection, pool: PoolRecord, version: int, *, promoted: bool) -> None:
    put_row(conn, live_models, pool_id=pool.id, version=version, promoted=promoted)


def get(conn: Connection, pool: PoolRecord, version: int | None = None) -> StoredModel:
    """By default the live one."""
    asked = [] if version is None else [models.c.version == version]
    for model in newest_first(conn, pool, *asked or [_LIVENESS["live"]]):
        return model
    if exists(conn, models.c.pool_id == pool.id, ~CLEAN, *asked):
        which = "The pool's live model was" if version is None else f"Model {version} was"
        detail = f"{which} removed by an erasure of items. A new one is trained after each erasure."
        raise Conflict("model_erased", detail)
    if version is not None:
        detail = f"The pool has no model {version}. Old versions are removed, except the live one."
        raise NotFound("model_not_found", detail, field="model")
    raise Conflict("no_model", f"The pool has no model yet. Train one with POST /pools/{pool.name}/models.")


def onnx(conn: Connection, model: StoredModel) -> bytes:
    content = conn.scalar(sa.select(models.c.onnx).where(_own(model.pool_id, model.version)))
    if content is None:
        raise Removed("model_not_found", f"Model {model.version} has just been removed.", field="model")
    return bytes(content)


class Removed(NotFound):
    """A version was removed between the reading of its card and that of its file."""


def training_labels(conn: Connection, model: StoredModel) -> bytes | None:
    """None for a version from before they were kept."""
    query = sa.select(models.c.training_labels).where(_own(model.pool_id, model.version))
    return conn.execute(query).scalar()


def tuned_weights(conn: Connection, pool_id: int, digest: str) -> bytes | None:
    query = sa.select(models.c.tuned_weights).where(models.c.pool_id == pool_id, models.c.tuned == digest)
    return conn.execute(query.limit(1)).scalar()


def has_tuned(conn: Connection, pool_id: int, digest: str) -> bool:
    return exists(conn, models.c.pool_id == pool_id, models.c.tuned == digest)


def mark_erased(conn: Connection, pool: PoolRecord, first_row: int) -> int:
    """Mark every model that was trained after that row came, since a model learns from unlabelled items too.

    A second erasure does not prolong the live one's time.
    """
    saw_it = models.update().where(models.c.pool_id == pool.id, models.c.row_count > first_row, _KEPT)
    return conn.execute(saw_it.values(erased_at=sa.func.coalesce(models.c.erased_at, Now()))).rowcount


def keep_only(conn: Connection, pool: PoolRecord, versions: Collection[int]) -> None:
    others = (models.c.pool_id == pool.id) & models.c.version.not_in(versions) & models.c.card.is_not(None)
    tuned = set(conn.scalars(sa.select(models.c.tuned).where(others, models.c.tuned.is_not(None))))
    emptied = dict.fromkeys(("card", "onnx", "training_labels", "tuned", "tuned_weights"))
    conn.execute(models.update().where(others).values(emptied))
    for digest in tuned:
        encoders.drop_tuned(conn, pool.id, digest)
