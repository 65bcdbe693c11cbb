"""Shows the report, and counts the labels of each class."""

import json
from collections import Counter
from typing import Any

import sqlalchemy as sa
from sqlalchemy import Connection

from nextpick_server.api.reports.schemas import ClassCount, Report
from nextpick_server.core.tables import item_states
from nextpick_server.store.pools import PoolRecord
from nextpick_server.work import views

KIND = views.Kind("report", takes_spans=True)


def present(conn: Connection, pool: PoolRecord, output: Any) -> Report | None:
    if (refusal := KIND.obstacle(conn, pool)) and refusal.code == "unsupported_task":
        raise refusal
    return None if output is None else Report.model_validate(output)


def class_balance(conn: Connection, pool: PoolRecord) -> list[ClassCount]:
    label = sa.cast(item_states.c.label, sa.Text)
    query = sa.select(label, sa.func.count()).where(pool.owns(item_states.c.key), item_states.c.votes > 0)
    counts, instances = Counter[str](), Counter[str]()
    for text, count in conn.execute(query.group_by(label)) if pool.classes else ():
        for name, times in Counter(pool.task.classes_of(json.loads(text))).items():
            counts[name] += count
            instances[name] += count * times
    return [ClassCount(name=name, labelled=counts[name], instances=instances[name]) for name in pool.classes]
