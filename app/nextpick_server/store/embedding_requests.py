"""Texts and images that a caller of `predict` is waiting to have embedded.

They are no jobs: a worker answers them in a thread of its own, beside whatever job it is running, and they
are kept only as long as their caller waits.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import sqlalchemy as sa
from sqlalchemy import Connection

from nextpick_server.core.db import Database
from nextpick_server.core.sql import Now, exists
from nextpick_server.core.tables import embedding_requests as requests
from nextpick_server.core.tables import workers

LONGEST_SECONDS = 300
# A worker's row goes when it dies, and another then takes over.
_OPEN = ~requests.c.answered & ~sa.exists().where(workers.c.id == requests.c.worker)


@dataclass(frozen=True)
class Question:
    id: str
    pool_id: int
    queue: str
    embedder: dict[str, Any]
    inputs: list[str]


@dataclass(frozen=True)
class Answer:
    vectors: bytes | None = None
    """Little-endian float32, input after input."""
    error: str | None = None
    position: int | None = None
    """Of the input that the error is about. None if it is about the embedder."""
    predictions: Sequence[Any] | None = None
    """In place of vectors where the question brings a `tagger`: each text's spans and confidence."""


class Channel(Protocol):
    """The API asks, looks for the answer and withdraws the question. A worker does the rest."""

    def ask(self, question: Question) -> None: ...

    def answer(self, question: Question) -> Answer | None: ...

    def withdraw(self, question: Question) -> None: ...

    def claim(self, worker: str, queues: Sequence[str], busy_pools: Collection[int]) -> Question | None:
        """The oldest question that no worker has, of another pool than these."""

    def keep(self, question: Question) -> bool:
        """Go on with a claimed question. False once it has been withdrawn."""

    def give(self, question: Question, answer: Answer) -> None: ...


class TableChannel:
    def __init__(self, db: Database) -> None:
        self.db = db

    def ask(self, question: Question) -> None:
        with self.db.write() as conn:
            conn.execute(requests.insert().values(**vars(question), answered=False, created_at=Now()))

    def answer(self, question: Question) -> Answer | None:
        query = sa.select(*requests.c["vectors", "error", "position", "predictions"])
        with self.db.read() as conn:
            row = conn.execute(query.where(requests.c.id == question.id, requests.c.answered)).first()
        return None if row is None else Answer(*row)

    def withdraw(self, question: Question) -> None:
        with self.db.write() as conn:
            conn.execute(requests.delete().where(requests.c.id == question.id))

    def claim(self, worker: str, queues: Sequence[str], busy_pools: Collection[int]) -> Question | None:
        mine = sa.select(requests.c.id).where(
            _OPEN, requests.c.queue.in_(queues), requests.c.pool_id.not_in(busy_pools)
        )
        with self.db.read() as conn:
            oldest = conn.scalar(mine.order_by(requests.c.created_at).limit(1))
        if oldest is None:
            return None
        taken = requests.update().where(requests.c.id == oldest, _OPEN).values(worker=worker)
        columns = requests.c["id", "pool_id", "queue", "embedder", "inputs"]
        with self.db.write() as conn:
            row = conn.execute(taken.returning(*columns)).first()
        return None if row is None else Question(*row)

    def keep(self, question: Question) -> bool:
        with self.db.read() as conn:
            return exists(conn, requests.c.id == question.id)

    def give(self, question: Question, answer: Answer) -> None:
        with self.db.write() as conn:
            this = requests.update().where(requests.c.id == question.id)
            conn.execute(this.values(**vars(answer), answered=True))


def drop_abandoned(conn: Connection) -> None:
    conn.execute(requests.delete().where(requests.c.created_at < Now() - 2 * LONGEST_SECONDS))
