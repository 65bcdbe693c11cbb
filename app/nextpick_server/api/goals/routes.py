from nextpick.schemas.fields import PoolName
from nextpick.schemas.goals import GoalQuery, GoalStatus, Revoked
from nextpick_server.api.goals import service
from nextpick_server.web.call import AsReader, AsWriter, InQuery
from nextpick_server.web.route import guarded_router

router = guarded_router("goals")


@router.get("/pools/{pool}/goal")
async def get_goal(pool: PoolName, query: InQuery[GoalQuery], call: AsReader) -> GoalStatus:
    """Whether the goal is reached, about how many labels are left, and the figures behind that."""
    found = await call.run(lambda: service.status(call.db, pool, asked=query.wait > 0))
    if query.wait and found.computing:
        return await call.wait(
            query.wait, lambda: service.status(call.db, pool), lambda now: not now.computing
        )
    return found


@router.delete("/pools/{pool}/machine-labels")
def revoke_machine_labels(pool: PoolName, call: AsWriter) -> Revoked:
    """Withdraw the machine labels and their certificate. A goal `finish` then needs a new audit."""
    return call.change(pool, service.revoke)
