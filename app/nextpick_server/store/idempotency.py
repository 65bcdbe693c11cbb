"""Idempotency keys. A write and its receipt commit together, so a retry never writes twice."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import asdict, dataclass
from typing import TypeVar

import sqlalchemy as sa
from pydantic import BaseModel
from sqlalchemy import Connection

from nextpick_server.core.errors import Invalid
from nextpick_server.core.sql import Now, bulk_insert, now, one_of, upsert
from nextpick_server.core.tables import receipts

Answer = TypeVar("Answer", bound=BaseModel)


@dataclass(frozen=True)
class Receipt:
    id: str
    fingerprint: str
    pool: str | None = None


_STORED = sa.select(receipts).where(one_of(receipts.c.id, "ids"))


def earlier_answer(conn: Connection, receipt: Receipt | None, model: type[Answer]) -> Answer | None:
    return None if receipt is None else earlier_answers(conn, [receipt], model).get(receipt)


def earlier_answers(
    conn: Connection, some: Collection[Receipt], model: type[Answer]
) -> dict[Receipt, Answer]:
    rows = {row.id: row for row in conn.execute(_STORED, {"ids": [one.id for one in some]})} if some else {}
    known = [receipt for receipt in some if receipt.id in rows]
    if any(rows[receipt.id].fingerprint != receipt.fingerprint for receipt in known):
        raise Invalid(
            "idempotency_key_reused",
            "This Idempotency-Key was used for a different request.",
            field="Idempotency-Key",
        )
    return {receipt: model.model_validate_json(rows[receipt.id].answer) for receipt in known}


def keep(conn: Connection, answers: Mapping[Receipt, BaseModel]) -> None:
    """For writes whose twins wait at a lock. Raises `NOT_UNIQUE` if a key has been used meanwhile."""
    if answers:
        time = now(conn)
        rows = (
            (r.id, r.fingerprint, r.pool, answer.model_dump_json(), time) for r, answer in answers.items()
        )
        bulk_insert(conn, receipts, ("id", "fingerprint", "pool", "answer", "created_at"), rows)


def once(
    conn: Connection, receipt: Receipt | None, model: type[Answer], work: Callable[[Connection], Answer]
) -> Answer:
    if receipt is None:
        return work(conn)
    # A concurrent twin waits on this insert until the first has committed or failed.
    claim = upsert(conn, receipts).values(**asdict(receipt), created_at=Now())
    if conn.execute(claim.on_conflict_do_nothing().returning(receipts.c.id)).first() is None:
        earlier = earlier_answer(conn, receipt, model)
        if earlier is not None:
            return earlier
    answer = work(conn)
    conn.execute(receipts.update().where(receipts.c.id == receipt.id).values(answer=answer.model_dump_json()))
    return answer
