"""The last verdict on a pool's goal, and whether the pool has changed since."""

from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa
from sqlalchemy import Connection

from nextpick_server.core.sql import Now, upsert
from nextpick_server.core.tables import goals, skips
from nextpick_server.store import embedding_runs
from nextpick_server.store.pools import PoolRecord


@dataclass(frozen=True)
class Progress:
    step: int
    """Counts the changes to this record, so that a job can tell whether another came first."""
    job: int
    goal: dict[str, Any]
    basis: list[int] | None
    """What the verdict rests on. None once it has been overruled."""
    reached: bool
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
    query = sa.select(goals.c.verdict, goals.c.memory).where(goals.c.pool_id == pool.id)
    verdict, memory = conn.execute(query).one()
    return verdict, memory


def basis(conn: Connection, pool: PoolRecord) -> list[int]:
    """Changes with everything that a verdict depends on. A skip and the end of embedding raise no version."""
    checksum = sa.func.coalesce(sa.func.sum(skips.c.key - pool.first_key), 0)
    count, total = conn.execute(sa.select(sa.func.count(), checksum).where(pool.owns(skips.c.key))).one()
    embedding = int(embedding_runs.is_running(conn, pool))
    return [pool.version, pool.label_version, pool.settings_version, count, int(total), embedding]


def is_whole(pool: PoolRecord, found: list[int]) -> bool:
    """Whether a job's copy of the pool has all its vectors, given a basis that was read later."""
    return found[0] == pool.version and not found[-1]


def is_current(conn: Connection, pool: PoolRecord, progress: Progress | None) -> bool:
    if progress is None or progress.basis is None:
        return False
    versions = [pool.version, pool.label_version, pool.settings_version]
    return progress.basis[:3] == versions and progress.basis == basis(conn, pool)


def is_reached(conn: Connection, pool: PoolRecord) -> bool:
    progress = None if pool.settings.goal is None else get(conn, pool)
    return progress is not None and progress.reached and is_current(conn, pool, progress)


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
