"""Idempotency keys. A write and its receipt commit together, so a retry never writes twice."""

from collections.abc import Callable
from dataclasses import asdict, dataclass
from typing import TypeVar

import sqlalchemy as sa
from pydantic import BaseModel
from sqlalchemy import Connection

from nextpick_server.core.errors import Invalid
from nextpick_server.core.sql import Now, upsert
from nextpick_server.core.tables import receipts

Answer = TypeVar("Answer", bound=BaseModel)


@dataclass(frozen=True)
class Receipt:
    id: str
    fingerprint: str
    pool: str | None = None


def earlier_answer(conn: Connection, receipt: Receipt | None, model: type[Answer]) -> Answer | None:
    if receipt is None:
        return None
    row = conn.execute(sa.select(receipts).where(receipts.c.id == receipt.id)).first()
    if row is None:
        return None
    if row.fingerprint != receipt.fingerprint:
        raise Invalid(
            "idempotency_key_reused",
            "This Idempotency-Key was used for a different request.",
            field="Idempotency-Key",
        )
    return model.model_validate_json(row.answer)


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
