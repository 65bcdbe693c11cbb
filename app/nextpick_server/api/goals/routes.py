from typing import Annotated

from fastapi import Query

from nextpick.schemas.fields import PoolName
from nextpick.schemas.goals import GoalQuery, GoalStatus, Revoked
from nextpick_server.api.goals import service
from nextpick_server.web.call import AsReader, AsWriter
from nextpick_server.web.route import guarded_router

router = guarded_router("goals")


@router.get("/pools/{pool}/goal")
async def get_goal(pool: PoolName, query: Annotated[GoalQuery, Query()], call: AsReader) -> GoalStatus:
    """Whether the goal is reached, about how many labels are left, and the figures behind that."""
    if query.wait:
        await call.run(lambda: service.refresh(call.db, pool))
    return await call.wait(
        query.wait, lambda: service.status(call.db, pool), until=lambda found: not found.computing
    )


@router.delete("/pools/{pool}/machine-labels")
def revoke_machine_labels(pool: PoolName, call: AsWriter) -> Revoked:
    """Withdraw the machine labels and their certificate. A goal `finish` then needs a new audit."""
    return call.write(Revoked, lambda conn: service.revoke(conn, pool))
