"""An annotator's own answers. Nothing in them tells what anyone else has said."""

import sqlalchemy as sa
from sqlalchemy import Connection

from nextpick.schemas.fields import split_page
from nextpick.schemas.items import Answer, AnswerPage, AnswersQuery
from nextpick.schemas.keys import Scope
from nextpick_server.core.errors import Forbidden
from nextpick_server.core.tables import label_events
from nextpick_server.store import items as item_store
from nextpick_server.store import region_owners
from nextpick_server.store.keys import Caller
from nextpick_server.store.label_history import CURRENT
from nextpick_server.store.pools import PoolRecord


def list_answers(conn: Connection, pool: PoolRecord, query: AnswersQuery, caller: Caller) -> AnswerPage:
    if Scope.READ not in caller.scopes:
        if caller.annotator is None:
            detail = "This key can act under any name, so it needs the scope read to list answers."
            raise Forbidden("missing_scope", detail)
        caller.acting_as(query.annotator)
    event = label_events.c
    own = sa.select(event.key, event.since).where(
        event.pool_id == pool.id, event.annotator == query.annotator, CURRENT, ~event.final
    )
    if query.cursor is not None:
        own = own.where(event.since < int(query.cursor))
    own = own.order_by(event.since.desc())
    keys = conn.scalars(own.limit(query.limit)).all()
    room = item_store.fitting(conn, pool.version, keys, ("data", "labels"))
    found = conn.execute(own.add_columns(event.label, event.created_at).limit(room + 1)).all()
    rows, cursor = split_page(found, room, lambda row: row.since)
    ids = item_store.find_ids(conn, keys[:room])
    data = item_store.facts(conn, "data", pool.version, keys[:room])
    answers = [
        Answer(id=ids[row.key], data=data.get(row.key), label=row.label, labelled_at=row.created_at)
        for row in rows
    ]
    if pool.task.extend is not None:
        # An image's one label holds everybody's regions.
        for row, answer in zip(rows, answers, strict=True):
            others = [region for _, region in region_owners.given_by_others(conn, row.key, query.annotator)]
            answer.label = [region for region in answer.label if region not in others]
    return AnswerPage(data=answers, next_cursor=cursor, class_epoch=pool.class_epoch)
