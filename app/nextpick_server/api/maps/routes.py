from typing import Annotated

from fastapi import Query

from nextpick_server.api.maps import service
from nextpick_server.api.maps.schemas import Map
from nextpick_server.core.fields import PoolName
from nextpick_server.web.call import AsReader
from nextpick_server.web.route import guarded_router
from nextpick_server.web.viewing import view
from nextpick_server.work.views import View, ViewQuery

router = guarded_router("reports")


@router.get("/pools/{pool}/map")
async def get_map(pool: PoolName, query: Annotated[ViewQuery, Query()], call: AsReader) -> View[Map]:
    """A sample of the pool in two dimensions, where similar items lie close together."""
    return await view(call, pool, service.KIND, query.wait, service.present)
