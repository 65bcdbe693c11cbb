"""Shows a pool's groups, and names and splits them."""

from collections import Counter
from typing import Any

from sqlalchemy import Connection

from nextpick.formats.label_cells import respelled
from nextpick.schemas.groups import MOST_GROUPS, SOURCE, Group, GroupName, GroupNamed, Groups, GroupSplit
from nextpick_server.core import tables
from nextpick_server.core.errors import Conflict
from nextpick_server.core.sql import among, slices
from nextpick_server.store import class_history, suggestions
from nextpick_server.store import items as item_store
from nextpick_server.store import jobs as job_store
from nextpick_server.store.pools import PoolRecord
from nextpick_server.store.suggestions import Suggestion
from nextpick_server.work import auto_select, groups, views
from nextpick_server.work.kinds import KINDS

_USUAL_COUNT, _LEAST_SIZE = 100, 20
_NAMED_SHARE = 0.25
"""A group has a name if this share of its probed items do. A lead may have left many items out."""


def kind_for(conn: Connection, pool: PoolRecord, count: int | None) -> views.Kind:
    """Without a `count`, that of the last grouping stays."""
    last = views.last_job(conn, pool, groups.NAME)
    usual = max(2, min(_USUAL_COUNT, pool.item_count // _LEAST_SIZE))
    params = {"count": count or (last.params["count"] if last else usual)}
    return views.Kind(groups.NAME, views.lacks_embeddings, reads_labels=False, params=params)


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


def name(conn: Connection, pool: PoolRecord, group: int, body: GroupName) -> GroupNamed:
    if not pool.task.chooses_classes:
        raise Conflict("unsupported_task", f"The groups of a {pool.task.name} pool cannot be named.")
    keys = (pool.first_key + groups.require(conn, pool, body.grouping).rows_of(group)).tolist()
    left_out = set(item_store.require_keys(conn, pool, body.leave_out, "leave_out"))
    chosen, label = body.name, None
    if chosen is not None:
        chosen = respelled([chosen], pool.classes).get(chosen, chosen)
        label = pool.task.read(f"group {group}", chosen if pool.task.label == "class" else [chosen], None)
        # So a mistyped name leaves no class behind once it is put right.
        class_history.add_provisional(conn, pool, pool.task.classes_of(label))
    for some in slices(keys):
        given = [Suggestion(key, SOURCE, None if key in left_out else label, None) for key in some]
        suggestions.put(conn, pool, SOURCE, given)
    class_history.drop_unused(conn, pool, pool.classes)
    auto_select.consider(conn, pool)
    return GroupNamed(name=chosen, suggested=0 if chosen is None else len(set(keys) - left_out))


def split(conn: Connection, pool: PoolRecord, body: GroupSplit, group: int) -> str:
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
    return KINDS[groups.NAME].enqueue(conn, pool, params=params, seed=pool.settings.seed)
