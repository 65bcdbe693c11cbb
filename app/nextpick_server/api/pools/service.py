"""Creates, changes and describes pools."""

from collections.abc import Callable, Iterable, Sequence

import sqlalchemy as sa
from sqlalchemy import Connection

from nextpick.schemas.fields import Page, Paging
from nextpick.schemas.keys import Scope
from nextpick.schemas.pool_settings import PoolSettings
from nextpick.schemas.pools import ClassChanges, Counts, EmbeddingSpace, LiveRanking, Pool, PoolIn
from nextpick_server.core.errors import Conflict, Invalid
from nextpick_server.core.sql import Now, among, exists, upsert
from nextpick_server.core.tables import audits, pools
from nextpick_server.store import (
    class_history,
    label_history,
    label_writer,
    layers,
    machine_labels,
    notices,
    ranking,
    skips,
)
from nextpick_server.store import embedding_runs as embedding_store
from nextpick_server.store import jobs as job_store
from nextpick_server.store import pools as pool_store
from nextpick_server.store.keys import Caller
from nextpick_server.store.paging import read_page
from nextpick_server.store.pools import PoolRecord
from nextpick_server.work import auto_select
from nextpick_server.work.embedding import runs as embedding
from nextpick_server.work.pool_checks import check_settings


def put(conn: Connection, name: str, body: PoolIn) -> Pool:
    new = {"name": name, "settings": {}, "classes": [], "classes_ordered": True, "created_at": Now()}
    if not exists(conn, pools.c.name == name):
        conn.execute(upsert(conn, pools).values(new).on_conflict_do_nothing())
    return patch(conn, pool_store.get(conn, name, lock=True), body)


def patch(conn: Connection, pool: PoolRecord, body: PoolIn) -> Pool:
    changes = body.model_dump(exclude_unset=True, exclude={"classes"})
    if changes.get("strategy", pool.settings.strategy) != pool.settings.strategy:
        changes.setdefault("params", {})
    if body.classes and not (pool.classes and pool.classes_ordered):
        changes.setdefault("open_classes", False)
    settings = PoolSettings.model_validate(pool.settings.model_dump() | changes)
    classes = pool.classes if body.classes is None else body.classes
    if body.class_descriptions:
        # Where a label may name a new class, so may a description.
        if body.classes is not None or not settings.open_classes:
            _require_classes(settings.class_descriptions, classes, "class_descriptions")
        classes = list(dict.fromkeys([*classes, *settings.class_descriptions]))
    check_settings(pool, settings, classes)
    changed = settings != pool.settings or classes != pool.classes
    if body.classes is not None:
        _refuse_dropping_used_classes(conn, pool, body.classes)
        pool_store.set_classes(conn, pool, body.classes, ordered=True)
        class_history.confirm(conn, pool, body.classes)
    elif body.class_descriptions:
        pool_store.set_classes(conn, pool, classes, ordered=pool.classes_ordered and classes == pool.classes)
        class_history.confirm(conn, pool, body.class_descriptions)
    settings.class_descriptions = {
        name: text for name, text in settings.class_descriptions.items() if name in classes
    }
    more_skips = settings.max_skips > pool.settings.max_skips
    quota_changed = settings.labels_per_item != pool.settings.labels_per_item
    other_experts = set(settings.experts) ^ set(pool.settings.experts)
    goal_changed = settings.goal != pool.settings.goal
    (pool_store.revise if changed else pool_store.save)(conn, pool, settings=settings)
    if other_experts:
        label_writer.follow_experts(conn, pool, other_experts)
    if goal_changed:
        ranking.end_second_opinions(conn, pool)
        # A goal that was reached has withdrawn the items that wait for a further opinion.
        ranking.follow_membership(conn, pool)
    if quota_changed:
        label_writer.follow_quota(conn, pool)
    if more_skips:
        skips.bring_back(conn, pool)
    embedding.follow(conn, pool)
    auto_select.consider(conn, pool)
    return describe(conn, pool)


def _refuse_dropping_used_classes(conn: Connection, pool: PoolRecord, classes: list[str]) -> None:
    dropped = set(pool.classes).difference(classes)
    if dropped and (used := dropped & label_history.classes_in_use(conn, pool)):
        raise Conflict(
            "class_in_use",
            f"Labels use the class {min(used)!r}. Rename or merge it instead.",
            field="classes",
            facts={"class": min(used)},
        )


def change_classes(conn: Connection, pool: PoolRecord, body: ClassChanges, key_name: str | None) -> Pool:
    removed = set(body.remove)
    kept = [name for name in pool.classes if name not in removed]
    _require_classes(removed, pool.classes, "remove")
    _require_classes(body.rename, kept, "rename")
    _refuse_dropping_used_classes(conn, pool, kept)
    names = {old: new for old, new in body.rename.items() if old != new}
    classes = list(dict.fromkeys([*(names.get(old, old) for old in kept), *body.add]))
    _require_classes(body.descriptions, classes, "descriptions")
    goal = pool.settings.goal
    # A class that others are merged into keeps its own description.
    described = sorted(pool.settings.class_descriptions.items(), key=lambda entry: entry[0] not in names)
    given = {names.get(old, old): text for old, text in described if old not in removed} | body.descriptions
    descriptions = {name: text for name, text in given.items() if text.strip()}
    settings = pool.settings.model_copy(
        update={"goal": goal and goal.renamed(names), "class_descriptions": descriptions}
    )
    check_settings(pool, settings, classes)
    class_history.confirm(conn, pool, [*body.add, *removed, *body.descriptions])
    epoch = pool.class_epoch
    if names or classes != pool.classes:
        with machine_labels.renaming(conn, pool, names, classes):
            pool_store.set_classes(conn, pool, classes, ordered=pool.classes_ordered)
            # Two classes that swap names leave the set as it was.
            pool_store.revise(conn, pool, settings=settings, class_epoch=epoch + 1)
            label_writer.rename_classes(conn, pool, names, key_name)
    elif settings != pool.settings:
        pool_store.revise(conn, pool, settings=settings)
    auto_select.consider(conn, pool)
    return describe(conn, pool)


def _require_classes(names: Iterable[str], classes: list[str], field: str) -> None:
    for name in sorted(set(names).difference(classes)):
        raise Invalid("unknown_class", f"The pool has no class {name!r}.", field=field, facts={"class": name})


def describe(conn: Connection, pool: PoolRecord) -> Pool:
    return _describe_all(conn, [pool])[0]


def described_after(
    conn: Connection, pool: PoolRecord, change: Callable[[Connection, PoolRecord], None]
) -> Pool:
    change(conn, pool)
    return describe(conn, pool)


def for_caller(pool: Pool, caller: Caller) -> Pool:
    """Someone who may only label is not told of a colleague's mistakes."""
    if caller.scopes == {Scope.ANNOTATE}:
        pool.notices = [notice for notice in pool.notices if notice.code != notices.FOR_LEADS]
    return pool


def _describe_all(conn: Connection, some: Sequence[PoolRecord]) -> list[Pool]:
    """With the same few statements for any number of pools. Only one with machine labels needs more."""
    ids = [pool.id for pool in some]
    found, spaces = notices.of_pools(conn, some), layers.embeddings_of(conn, ids)
    tallies, live_jobs = ranking.tallies(conn, ids), job_store.live_of(conn, some)
    runs = embedding_store.progress_of(conn, ids)
    certified = sa.select(audits.c.pool_id).where(
        among(audits.c.pool_id, ids), audits.c.cut.is_not(None), audits.c.ended_at.is_(None)
    )
    finished = set(conn.scalars(certified))

    def described(pool: PoolRecord) -> Pool:
        space, offered, live = spaces.get(pool.id), tallies[pool.id], live_jobs.get(pool.live_job)
        return Pool(
            **dict(pool.settings),
            name=pool.name,
            classes=pool.classes,
            version=pool.version,
            counts=Counts(
                items=pool.item_count,
                labelled=pool.labelled_count,
                leased=offered.leased,
                remaining=pool.remaining,
                machine_labelled=machine_labels.total(conn, pool) if pool.id in finished else 0,
            ),
            embedding_space=space and EmbeddingSpace(name=space.meta.get("space"), dimension=space.shape[0]),
            embedding=runs.get(pool.id),
            ranking=live
            and LiveRanking(
                job=live.id,
                strategy=live.strategy,
                round=pool.round,
                published_at=live.finished_at,
                depth=offered.fresh,
                stale=auto_select.is_stale(pool, live),
            ),
            notices=found[pool.id],
            created_at=pool.created_at,
        )

    return [described(pool) for pool in some]


def list_pools(conn: Connection, paging: Paging, caller: Caller) -> Page[Pool]:
    visible = pools.c.name.is_not(None) if caller.pools is None else pools.c.name.in_(caller.pools)
    page, cursor = read_page(conn, sa.select(pools).where(visible), pools.c.id, paging)
    found = _describe_all(conn, [pool_store.from_row(row._mapping) for row in page])
    return Page(data=[for_caller(pool, caller) for pool in found], next_cursor=cursor)
