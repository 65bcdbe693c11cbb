"""What is known of each annotator's mistakes, and how sure each label is.

Every function that writes needs the pool's lock.
"""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import sqlalchemy as sa
from numpy.typing import NDArray
from sqlalchemy import Connection

from nextpick_server.core.sql import put_row
from nextpick_server.core.tables import assessments, reliabilities
from nextpick_server.store.pools import PoolRecord


@dataclass(frozen=True)
class Reliability:
    annotator: str
    """Empty for the labels that name nobody."""
    value: float
    low: float
    high: float
    far_worse: bool
    confusions: list[dict[str, Any]]
    """Each has `said` and `meant` in the names of `class_epoch`, a `count`, and the `rows` of examples."""
    class_epoch: int


@dataclass(frozen=True)
class Confidences:
    label_version: int
    by_row: NDArray[np.float16]
    """NaN where there is none."""


def of_pool(conn: Connection, pool: PoolRecord) -> dict[str, Reliability]:
    columns = reliabilities.c[tuple(Reliability.__annotations__)]
    rows = conn.execute(sa.select(*columns).where(reliabilities.c.pool_id == pool.id))
    return {row.annotator: Reliability(*row) for row in rows}


def error_rates(conn: Connection, pool: PoolRecord) -> dict[str, float]:
    own = reliabilities.c
    return dict(conn.execute(sa.select(own.annotator, own.value).where(own.pool_id == pool.id)).all())


def confidences(conn: Connection, pool: PoolRecord) -> Confidences:
    row = conn.execute(sa.select(assessments).where(assessments.c.pool_id == pool.id)).first()
    version, content = (row.label_version, row.confidences) if row else (0, b"")
    return Confidences(version, np.frombuffer(content, "<f2"))


def assessed_version(conn: Connection, pool: PoolRecord) -> int:
    """The label version of the last assessment, or 0."""
    query = sa.select(assessments.c.label_version).where(assessments.c.pool_id == pool.id)
    return conn.scalar(query) or 0


def save(conn: Connection, pool: PoolRecord, found: Sequence[Reliability]) -> None:
    conn.execute(reliabilities.delete().where(reliabilities.c.pool_id == pool.id))
    if found:
        conn.execute(reliabilities.insert().values(pool_id=pool.id), list(map(asdict, found)))


def save_confidences(conn: Connection, pool: PoolRecord, sure: Confidences) -> None:
    content = sure.by_row.astype("<f2").tobytes()
    put_row(conn, assessments, pool_id=pool.id, label_version=sure.label_version, confidences=content)


def forget(conn: Connection, pool: PoolRecord, annotator: str) -> None:
    own = reliabilities.c
    conn.execute(reliabilities.delete().where(own.pool_id == pool.id, own.annotator == annotator))


def forget_labels(conn: Connection, pool: PoolRecord) -> None:
    """After an erasure, since a confusion may quote an erased label. The error rates stay."""
    conn.execute(reliabilities.update().where(reliabilities.c.pool_id == pool.id).values(confusions=[]))
    conn.execute(assessments.delete().where(assessments.c.pool_id == pool.id))
