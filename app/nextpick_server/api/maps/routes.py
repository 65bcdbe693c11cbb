from typing import Annotated

from fastapi import Query

from nextpick.schemas.fields import PoolName
from nextpick.schemas.maps import Map
from nextpick.schemas.views import View, ViewQuery
from nextpick_server.api.reports import maps as service
from nextpick_server.web.call import AsReader
from nextpick_server.web.route import guarded_router
from nextpick_server.web.viewing import view

router = guarded_router("reports")


@router.get("/pools/{pool}/map")
async def get_map(pool: PoolName, query: Annotated[ViewQuery, Query()], call: AsReader) -> View[Map]:
    """A sample of the pool in two dimensions, where similar items lie close together."""
    return await view(call, pool, service.KIND, query.wait, service.present)
