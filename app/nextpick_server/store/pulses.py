"""A few numbers that change whenever a pool may have something new for a poll that waits."""

from collections.abc import Collection
from typing import Any, NamedTuple

import sqlalchemy as sa
from sqlalchemy import Connection

from nextpick_server.core.sql import one_of
from nextpick_server.core.tables import embedding_runs, jobs, leases, offers, pools
from nextpick_server.store.jobs import ACTIVE, ranks
from nextpick_server.store.pools import keys_of_row
from nextpick_server.store.ranking import LIVE


class Pulse(NamedTuple):
    pool_id: int
    signs: tuple[Any, ...]


_RANKINGS = (jobs.c.pool_id == pools.c.id) & ranks(jobs.c.kind)
_SIGNS = (
    sa.select(sa.func.max(jobs.c.seq)).where(_RANKINGS),
    sa.select(sa.func.count()).where(_RANKINGS, jobs.c.state.in_(ACTIVE)),
    sa.select(embedding_runs.c.step).where(embedding_runs.c.pool_id == pools.c.id),
    sa.select(sa.func.count()).where(offers.c.pool_id == pools.c.id, ~offers.c.skipped),
    sa.select(sa.func.count()).where(keys_of_row(leases.c.key), LIVE),
)
_PULSES = sa.select(
    *pools.c["id", "name", "version", "label_version", "settings_version", "round"],
    *(sign.scalar_subquery() for sign in _SIGNS),
).where(one_of(pools.c.id, "ids"))


def of_pools(conn: Connection, pool_ids: Collection[int]) -> list[Pulse]:
    return [Pulse(pool_id, tuple(signs)) for pool_id, *signs in conn.execute(_PULSES, {"ids": pool_ids})]
