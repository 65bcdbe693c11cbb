"""Sends the messages that are due, signed as Standard Webhooks 1.0 describes. Any API process may."""

import asyncio
import base64
import hmac
import logging
import ssl
import time
from collections.abc import Sequence
from functools import cache
from typing import Any

import httpx
import sqlalchemy as sa

from nextpick_server.api.webhooks import targets
from nextpick_server.core.db import Database
from nextpick_server.core.errors import Invalid
from nextpick_server.core.sql import Now, among
from nextpick_server.core.tables import webhook_messages, webhooks

log = logging.getLogger(__name__)

POLL_SECONDS = 0.5
ANSWER_SECONDS = 10
RETRY_SECONDS = (1, 5, 30, 120, 600, 1800, 3600, 3 * 3600, 6 * 3600, 12 * 3600)
_AT_ONCE, _AT_ONCE_PER_POOL = 64, 8

_message = webhook_messages.c
_DUE = _message.due_at <= Now()


def deliver_due(db: Database, hosts: Sequence[str]) -> None:
    while taken := _take(db):
        for message, error in zip(taken, asyncio.run(_send_all(taken, hosts)), strict=True):
            _record(db, message, error)


def _take(db: Database) -> Sequence[Any]:
    """A few of each pool's, so that the backlog of a dead receiver does not hold the others up."""
    turn = sa.func.row_number().over(partition_by=_message.pool_id, order_by=_message.due_at).label("turn")
    due = sa.select(_message.id, turn).where(_DUE).subquery()
    first = sa.select(due.c.id).where(due.c.turn <= _AT_ONCE_PER_POOL).order_by(due.c.turn).limit(_AT_ONCE)
    with db.read() as conn:
        ids = conn.scalars(first).all()
    if not ids:
        return []
    with db.write() as conn:
        # If this process dies while it sends, they fall due again.
        take = webhook_messages.update().where(among(_message.id, ids), _DUE)
        take = take.values(due_at=Now() + 2 * ANSWER_SECONDS).returning(_message.id)
        ids = conn.scalars(take).all()
        addressed = sa.select(webhook_messages, webhooks.c.url, webhooks.c.secret).join(
            webhooks, webhooks.c.pool_id == _message.pool_id
        )
        return conn.execute(addressed.where(among(_message.id, ids))).all()


@cache
def _tls() -> ssl.SSLContext:
    return ssl.create_default_context()


async def _send_all(messages: Sequence[Any], hosts: Sequence[str]) -> list[str | None]:
    # A redirect or a proxy from the environment would lead to a host that is not on the operator's list.
    async with httpx.AsyncClient(
        verify=_tls(), follow_redirects=False, trust_env=False, timeout=None
    ) as client:
        return await asyncio.gather(*(_send(client, message, hosts) for message in messages))


async def _send(client: httpx.AsyncClient, message: Any, hosts: Sequence[str]) -> str | None:
    """What went wrong, in words that hold neither the URL's path nor anything that the receiver sent."""
    try:
        url = targets.allowed(message.url, hosts)
        async with (
            asyncio.timeout(ANSWER_SECONDS),
            client.stream("POST", url, content=message.body, headers=_headers(message)) as response,
        ):
            return None if response.is_success else f"The receiver answered {response.status_code}."
    except Invalid as refusal:
        return refusal.detail
    except TimeoutError:
        return f"The receiver did not answer within {ANSWER_SECONDS:g} seconds."
    except httpx.ConnectError as error:
        return f"The receiver cannot be reached: {error}"
    except (httpx.HTTPError, httpx.InvalidURL, OSError) as error:
        return f"The exchange with the receiver broke off: {type(error).__name__}."


def _headers(message: Any) -> dict[str, str]:
    timestamp = str(int(time.time()))
    key = base64.b64decode(message.secret.removeprefix("whsec_"))
    signature = hmac.digest(key, f"{message.id}.{timestamp}.{message.body}".encode(), "sha256")
    return {
        "Content-Type": "application/json",
        "User-Agent": "nextpick",
        "Webhook-Id": message.id,
        "Webhook-Timestamp": timestamp,
        "Webhook-Signature": f"v1,{base64.b64encode(signature).decode()}",
    }


def _record(db: Database, message: Any, error: str | None) -> None:
    this = _message.id == message.id
    again = error is not None and message.failures < len(RETRY_SECONDS)
    with db.write() as conn:
        changes: dict[str, Any] = {"last_error": error}
        if again:
            later = Now() + RETRY_SECONDS[message.failures]
            conn.execute(
                webhook_messages.update().where(this).values(failures=message.failures + 1, due_at=later)
            )
        elif conn.execute(webhook_messages.delete().where(this)).rowcount:
            total = "delivered" if error is None else "abandoned"
            changes[total] = webhooks.c[total] + 1
        conn.execute(webhooks.update().where(webhooks.c.pool_id == message.pool_id).values(changes))
    if error is not None:
        fields = {"job_id": message.job_id, "webhook_id": message.id, "origin": targets.origin(message.url)}
        fate = "will be sent again" if again else "was given up"
        log.warning("A webhook message %s. %s", fate, error, extra={"fields": fields})
