"""A pool's last grouping. Its job's output describes the groups, and the artifact has each row's."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection

from nextpick_server.core.errors import Conflict, NotFound
from nextpick_server.store import artifacts
from nextpick_server.store.jobs import JobRecord
from nextpick_server.store.pools import PoolRecord
from nextpick_server.work import views

NAME = "groups"
NO_GROUP = -1


@dataclass(frozen=True)
class StoredGroups:
    job: JobRecord
    grouping: str
    entries: list[dict[str, Any]]
    groups: NDArray[Any]

    def rows_of(self, group: int) -> NDArray[np.int64]:
        if not len(rows := np.flatnonzero(self.groups == group)):
            raise NotFound("group_not_found", f"There is no group {group}.")
        return rows


def pack(groups: NDArray[np.int64]) -> bytes:
    return groups.astype("<i2").tobytes()


def last(conn: Connection, pool: PoolRecord) -> StoredGroups | None:
    if (found := views.last_result(conn, pool, NAME)) is None:
        return None
    job, output = found
    groups = np.frombuffer(artifacts.read(conn, job.seq), "<i2")
    return StoredGroups(job, output["grouping"], output["groups"], groups)


def require(conn: Connection, pool: PoolRecord, grouping: str | None = None) -> StoredGroups:
    if (found := last(conn, pool)) is None:
        raise Conflict("no_results", "The pool has no groups yet. Ask for its groups first.")
    if grouping not in (None, found.grouping):
        raise Conflict("groups_changed", "The pool has been grouped again. Look at the new groups first.")
    return found
