"""The last verdict on a pool's goal, and whether the pool has changed since."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import sqlalchemy as sa
from sqlalchemy import Connection

from nextpick_server.core.sql import Now, upsert
from nextpick_server.core.tables import goals, skips
from nextpick_server.store import embedding_runs
from nextpick_server.store.pools import PoolRecord


class Basis(NamedTuple):
    """Changes with everything that a verdict depends on. A skip and the end of embedding raise no version."""

    version: int
    label_version: int
    edited_version: int
    skips: int
    skips_checksum: int
    embedding: int


@dataclass(frozen=True)
class Progress:
    step: int
    """Counts the changes to this record, so that a job can tell whether another came first."""
    job: int
    goal: dict[str, Any]
    basis: list[int] | None
    """What the verdict rests on. None once it has been overruled."""
    state: str
    """That of the verdict: working, reached or stopped."""
    done_count: int
    decided_at: float


_PROGRESS = sa.select(*goals.c[tuple(Progress.__annotations__)]).where(
    goals.c.pool_id == sa.bindparam("pool_id")
)


def get(conn: Connection, pool: PoolRecord) -> Progress | None:
    row = conn.execute(_PROGRESS, {"pool_id": pool.id}).first()
    return None if row is None else Progress(*row)


def details(conn: Connection, pool: PoolRecord) -> tuple[dict[str, Any], dict[str, Any]]:
    """The verdict, and what the goal's rule noted for its next step."""
    query = sa.select(goals.c.verdict, goals.c.rule_state).where(goals.c.pool_id == pool.id)
    verdict, rule_state = conn.execute(query).one()
    return verdict, rule_state


def basis(conn: Connection, pool: PoolRecord) -> Basis:
    checksum = sa.func.coalesce(sa.func.sum(skips.c.key - pool.first_key), 0)
    count, total = conn.execute(sa.select(sa.func.count(), checksum).where(pool.owns(skips.c.key))).one()
    embedding = int(embedding_runs.is_running(conn, pool))
    return Basis(pool.version, pool.label_version, pool.edited_version, count, int(total), embedding)


def is_current(conn: Connection, pool: PoolRecord, progress: Progress | None) -> bool:
    if progress is None or progress.basis is None:
        return False
    then = Basis(*progress.basis)
    # Most changes show in these, which need no query.
    is_unmoved = (then.version, then.label_version) == (pool.version, pool.label_version)
    return is_unmoved and then == basis(conn, pool)


def ending(conn: Connection, pool: PoolRecord) -> str | None:
    """`reached` or `stopped`, if the goal has ended and the pool has not changed since."""
    progress = None if pool.settings.goal is None else get(conn, pool)
    if progress is None or progress.state == "working" or not is_current(conn, pool, progress):
        return None
    return progress.state


def save(conn: Connection, pool: PoolRecord, **values: Any) -> None:
    """Needs the pool's lock."""
    values["decided_at"] = Now()
    insert = upsert(conn, goals).values(pool_id=pool.id, step=1, **values)
    conn.execute(
        insert.on_conflict_do_update(index_elements=["pool_id"], set_=values | {"step": goals.c.step + 1})
    )


def overrule(conn: Connection, pool: PoolRecord) -> None:
    """Have the goal judged again, and a job that is judging it now ignored. Needs the pool's lock."""
    update = goals.update().where(goals.c.pool_id == pool.id)
    conn.execute(update.values(step=goals.c.step + 1, basis=None))
