from functools import partial

from nextpick.schemas.fields import PoolName
from nextpick.schemas.groups import GroupName, GroupNamed, GroupNumber, Groups, GroupSplit, GroupsQuery
from nextpick.schemas.jobs import Job
from nextpick.schemas.views import View
from nextpick_server.api.groups import service
from nextpick_server.api.jobs.routes import start_job
from nextpick_server.web.call import AsReader, AsWriter, InQuery
from nextpick_server.web.route import guarded_router
from nextpick_server.web.viewing import view

router = guarded_router("items")


@router.get("/pools/{pool}/groups")
async def get_groups(pool: PoolName, query: InQuery[GroupsQuery], call: AsReader) -> View[Groups]:
    """The pool as groups of like items, each with its telling words and its typical items."""
    kind = await call.run(lambda: call.read(pool, service.kind_for, query.count))
    return await view(call, pool, kind, query.wait, service.present)


@router.post("/pools/{pool}/groups/{group}/name")
def name_group(pool: PoolName, group: GroupNumber, body: GroupName, call: AsWriter) -> GroupNamed:
    """Suggest a class for the group's items, from the source `groups`. It makes no labels."""
    return call.change(pool, service.name, group, body)


@router.post("/pools/{pool}/groups/{group}/split", status_code=202)
def split_group(pool: PoolName, group: GroupNumber, body: GroupSplit, call: AsWriter) -> Job:
    """Divide a group in two. The smaller half gets a new number, and the other groups stay."""
    return start_job(call, pool, partial(service.split, group=group), body)
