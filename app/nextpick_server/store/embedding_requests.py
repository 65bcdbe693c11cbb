"""Texts and images that a caller of `predict` is waiting to have embedded.

They are no jobs: a worker answers them in a thread of its own, beside whatever job it is running, and a
row lasts only as long as its request.
"""

import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import sqlalchemy as sa
from numpy.typing import NDArray
from sqlalchemy import Connection

from nextpick_server.core.db import Database
from nextpick_server.core.sql import Now
from nextpick_server.core.tables import embedding_requests as requests
from nextpick_server.core.tables import workers
from nextpick_server.store.pools import PoolRecord

LONGEST_SECONDS = 300
# A worker's row goes when it dies, and another then takes over.
_OPEN = ~requests.c.answered & ~sa.exists().where(workers.c.id == requests.c.worker)


@dataclass(frozen=True)
class Question:
    id: str
    embedder: dict[str, Any]
    inputs: list[str]


@dataclass(frozen=True)
class Answer:
    vectors: NDArray[np.float32] | None = None
    error: str | None = None
    position: int | None = None
    """Of the input that the error is about. None if it is about the embedder."""
    predictions: Sequence[Any] | None = None
    """In place of vectors where the question brings a `tagger`: each text's spans and confidence."""


def ask(conn: Connection, pool: PoolRecord, embedder: dict[str, Any], inputs: Sequence[str]) -> str:
    request_id = uuid.uuid4().hex
    conn.execute(
        requests.insert().values(
            id=request_id,
            pool_id=pool.id,
            queue=pool.settings.queue,
            embedder=embedder,
            inputs=list(inputs),
            answered=False,
            created_at=Now(),
        )
    )
    return request_id


def claim(db: Database, worker: str, queues: Sequence[str]) -> Question | None:
    oldest = (
        sa.select(requests.c.id).where(_OPEN, requests.c.queue.in_(queues)).order_by(requests.c.created_at)
    )
    with db.read() as conn:
        request_id = conn.execute(oldest.limit(1)).scalar()
    if request_id is None:
        return None
    taken = requests.update().where(requests.c.id == request_id, _OPEN).values(worker=worker)
    with db.write() as conn:
        row = conn.execute(taken.returning(*requests.c["id", "embedder", "inputs"])).first()
    return None if row is None else Question(*row)


def give(conn: Connection, question: Question, answer: Answer) -> None:
    vectors = None if answer.vectors is None else answer.vectors.astype("<f4").tobytes()
    values = {"answered": True, "vectors": vectors, "error": answer.error, "position": answer.position}
    conn.execute(
        requests.update()
        .where(requests.c.id == question.id)
        .values(values | {"predictions": answer.predictions})
    )


def answer(conn: Connection, request_id: str, count: int) -> Answer | None:
    query = sa.select(*requests.c["vectors", "error", "position", "predictions"])
    row = conn.execute(query.where(requests.c.id == request_id, requests.c.answered)).first()
    if row is None:
        return None
    vectors = None if row.vectors is None else np.frombuffer(row.vectors, "<f4").reshape(count, -1)
    return Answer(vectors, row.error, row.position, row.predictions)


def withdraw(conn: Connection, request_id: str) -> None:
    conn.execute(requests.delete().where(requests.c.id == request_id))


def drop_abandoned(conn: Connection) -> None:
    conn.execute(requests.delete().where(requests.c.created_at < Now() - 2 * LONGEST_SECONDS))
