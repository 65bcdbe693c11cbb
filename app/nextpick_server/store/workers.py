"""Which workers are alive."""

from collections.abc import Sequence

import sqlalchemy as sa
from sqlalchemy import Connection

from nextpick.schemas.monitoring import Worker
from nextpick_server.core.errors import Unavailable
from nextpick_server.core.sql import Now, upsert
from nextpick_server.core.tables import jobs, workers

CHECK_IN_SECONDS = 3
START_SECONDS = 30
"""So long a request waits for a worker that may be starting."""
SILENT = workers.c.seen_at < Now() - 5 * CHECK_IN_SECONDS
GPU_WAIT_SECONDS = 10
"""The longest that a heavy job is left to a GPU worker while another could take it."""


def is_gpu(device: str) -> bool:
    """Apple's MPS does not count, since it only embeds."""
    return device.startswith("cuda")


def check_in(conn: Connection, worker: str, device: str, queues: Sequence[str]) -> None:
    insert = upsert(conn, workers).values(
        id=worker, device=device, queues=queues, started_at=Now(), seen_at=Now()
    )
    conn.execute(insert.on_conflict_do_update(index_elements=["id"], set_={"seen_at": Now()}))


def leave(conn: Connection, worker: str) -> None:
    conn.execute(workers.delete().where(workers.c.id == worker))


def forget_silent(conn: Connection) -> None:
    conn.execute(workers.delete().where(SILENT))


def live(conn: Connection) -> list[Worker]:
    busy = sa.exists().where(jobs.c.state == "running", jobs.c.worker == workers.c.id).label("busy")
    query = sa.select(workers, busy).where(~SILENT).order_by(workers.c.started_at)
    return [Worker(**row._asdict()) for row in conn.execute(query)]


def require(conn: Connection, queue: str, need: str, *, silent_too: bool = False) -> None:
    """`need` says what a worker is needed for."""
    served = conn.scalars(sa.select(workers.c.queues).where(sa.true() if silent_too else ~SILENT)).all()
    if not any(queue in queues for queues in served):
        raise Unavailable("no_worker", f"{need}, and none serves the queue {queue!r}.", retry_after=5)
