"""Shows a pool's groups, and names and splits them."""

from collections import Counter
from typing import Any

import sqlalchemy as sa
from sqlalchemy import Connection

from nextpick.formats.label_cells import respelled
from nextpick.schemas.groups import MOST_GROUPS, SOURCE, Group, GroupName, GroupNamed, Groups, GroupSplit
from nextpick.schemas.jobs import Job
from nextpick_server.api.jobs import service as job_service
from nextpick_server.core import tables
from nextpick_server.core.db import Database
from nextpick_server.core.errors import Conflict
from nextpick_server.core.sql import among, slices
from nextpick_server.store import class_history, suggestions
from nextpick_server.store import items as item_store
from nextpick_server.store import jobs as job_store
from nextpick_server.store import pools as pool_store
from nextpick_server.store.keys import Caller
from nextpick_server.store.pools import PoolRecord
from nextpick_server.store.suggestions import Suggestion
from nextpick_server.work import auto_select, groups, views
from nextpick_server.work.kinds import KINDS

_USUAL_COUNT, _LEAST_SIZE = 100, 20
_NAMED_SHARE = 0.25
"""Of a group's probes. A lead may have left many of its items out."""


def kind_for(db: Database, name: str, count: int | None) -> views.Kind:
    with db.read() as conn:
        pool, jobs = pool_store.get(conn, name), tables.jobs.c
        asked = sa.select(jobs.params).where(jobs.pool_id == pool.id, jobs.kind == groups.NAME)
        last = conn.execute(asked.order_by(jobs.seq.desc()).limit(1)).scalar()
    usual = max(2, min(_USUAL_COUNT, pool.item_count // _LEAST_SIZE))
    params = {"count": count or (last["count"] if last else usual)}
    return views.Kind(groups.NAME, needs_classes=False, reads_labels=False, params=params)


def present(conn: Connection, pool: PoolRecord, output: Any) -> Groups | None:
    if output is None:
        return None
    entries, first = output["groups"], pool.first_key
    ids = item_store.find_ids(conn, [first + row for entry in entries for row in entry["examples"]])
    probes = among(tables.suggestions.c.key, [first + row for one in entries for row in one["probes"]])
    given = suggestions.find(conn, pool, probes, tables.suggestions.c.source == SOURCE)
    classes = {one.key - first: pool.task.classes_of(one.label) for one in given}

    def name_of(rows: list[int]) -> str | None:
        commonest = Counter(name for row in rows for name in classes.get(row, ())).most_common(1)
        return next((name for name, count in commonest if count >= _NAMED_SHARE * len(rows)), None)

    found = [
        Group(
            **entry | {"examples": [ids[first + row] for row in entry["examples"]]},
            name=name_of(entry["probes"]),
        )
        for entry in entries
    ]
    return Groups(grouping=output["grouping"], items=sum(one.size for one in found), groups=found)


def name(conn: Connection, pool_name: str, group: int, body: GroupName) -> GroupNamed:
    pool = pool_store.get(conn, pool_name, lock=True)
    if pool.task.name not in ("classification", "multilabel"):
        raise Conflict("unsupported_task", f"The groups of a {pool.task.name} pool cannot be named.")
    keys = (pool.first_key + groups.require(conn, pool, body.grouping).rows_of(group)).tolist()
    left_out = set(item_store.require_keys(conn, pool, body.leave_out, "leave_out"))
    chosen, label = body.name, None
    if chosen is not None:
        chosen = respelled([chosen], pool.classes).get(chosen, chosen)
        label = pool.task.read(f"group {group}", chosen if pool.task.label == "class" else [chosen], None)
        added = set(pool.task.classes_of(label)).difference(pool.classes)
        pool_store.learn_classes(conn, pool, added)
        # So a mistyped name leaves no class behind once it is put right.
        class_history.note_provisional(conn, pool, added)
    for some in slices(keys):
        given = [Suggestion(key, SOURCE, None if key in left_out else label, None) for key in some]
        suggestions.put(conn, pool, SOURCE, given)
    class_history.drop_unused(conn, pool, pool.classes)
    auto_select.consider(conn, pool)
    return GroupNamed(name=chosen, suggested=0 if chosen is None else len(set(keys) - left_out))


def split(conn: Connection, pool_name: str, group: int, body: GroupSplit, caller: Caller) -> Job:
    pool = pool_store.get(conn, pool_name, lock=True)
    last = groups.require(conn, pool, body.grouping)
    if len(last.rows_of(group)) < 2:
        raise Conflict("group_too_small", "A group of one item cannot be split.")
    if len(last.entries) >= 2 * MOST_GROUPS:
        raise Conflict("limit_exceeded", f"Splitting can make at most {2 * MOST_GROUPS:,} groups.")
    if last.job.version != pool.version:
        raise Conflict("groups_changed", "The pool has changed since it was grouped. Look at the new groups.")
    if job_store.is_under_way(conn, pool.id, groups.NAME):
        raise Conflict("computing", "The groups are being computed.", retry_after=2)
    params = {"count": last.job.params["count"], "split": group}
    job = KINDS[groups.NAME].enqueue(conn, pool, params=params, seed=pool.settings.seed)
    return job_service.get(conn, job, caller)
