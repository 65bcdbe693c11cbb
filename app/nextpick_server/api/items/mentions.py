"""Takes erased ids out of the answers and messages that the service has kept."""

import json
import re
from collections.abc import Callable, Iterable
from typing import Any

import sqlalchemy as sa
from sqlalchemy import Column, ColumnElement, Connection

from nextpick_server.core.sql import json_text
from nextpick_server.core.tables import embedding_runs, jobs, receipts, uploads, webhook_messages
from nextpick_server.store.pools import PoolRecord

# Messages quote an id as `repr` does. An apostrophe opens nothing.
_QUOTED = re.compile(r"""(?<!\w)(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")""")
_LISTS_OF_IDS = ("skipped", "retired", "released", "renewed", "lost", "unskipped", "held", "overruled")


def clear_receipts(conn: Connection, pool: PoolRecord, ids: Iterable[str], since: float = 0) -> None:
    """A receipt itself must stay, or a retry would write a second time."""
    own = (receipts.c.pool == pool.name) | receipts.c.pool.is_(None)
    may_name = receipts.c.answer.contains('["') | receipts.c.answer.contains("'")
    _rewrite(conn, receipts.c.answer, own & may_name & (receipts.c.created_at >= since), _in_json(ids))


def clear_messages(conn: Connection, pool: PoolRecord, ids: Iterable[str]) -> None:
    for column in (jobs.c.error, jobs.c.warnings, embedding_runs.c.error, uploads.c.result):
        _rewrite(conn, column, column.table.c.pool_id == pool.id, _remover(ids))
    _rewrite(conn, webhook_messages.c.body, webhook_messages.c.pool_id == pool.id, _in_json(ids))


def _rewrite(
    conn: Connection, column: Column[Any], where: ColumnElement[bool], clear: Callable[[Any], Any]
) -> None:
    (key,) = column.table.primary_key
    for which, old in conn.execute(sa.select(key, column).where(where, column.is_not(None))).all():
        if (new := clear(old)) != old:
            conn.execute(column.table.update().where(key == which).values({column: new}))


def _in_json(ids: Iterable[str]) -> Callable[[str], str | None]:
    remove = _remover(ids)

    def clear(text: str) -> str | None:
        old = json.loads(text)
        return text if (new := remove(old)) == old else json_text(new)

    return clear


def _remover(ids: Iterable[str]) -> Callable[[Any], Any]:
    plain = set(ids)
    quoted = set(map(repr, plain))

    def remove(value: Any, name: str = "") -> Any:
        if isinstance(value, dict):
            return {field: remove(inner, field) for field, inner in value.items()}
        if isinstance(value, list):
            return [remove(one) for one in value if not (name in _LISTS_OF_IDS and one in plain)]
        if isinstance(value, str):
            return _QUOTED.sub(lambda found: "(erased)" if found[0] in quoted else found[0], value)
        return value

    return remove
