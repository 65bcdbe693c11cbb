from nextpick.schemas.fields import Page, PoolName
from nextpick.schemas.maps import Map
from nextpick.schemas.reports import ClassCount, Report
from nextpick.schemas.views import View, ViewQuery
from nextpick_server.api.reports import maps, service
from nextpick_server.web.call import AsReader, InQuery
from nextpick_server.web.route import guarded_router
from nextpick_server.web.viewing import view

router = guarded_router("reports")


@router.get("/pools/{pool}/report")
async def get_report(pool: PoolName, query: InQuery[ViewQuery], call: AsReader) -> View[Report]:
    """Accuracy on the holdout, the labels saved against the control, and whether to stop."""
    return await view(call, pool, service.KIND, query.wait, service.present)


@router.get("/pools/{pool}/classes")
def list_classes(pool: PoolName, call: AsReader) -> Page[ClassCount]:
    """How many items have each class."""
    return Page(data=call.read(pool, service.class_balance))


@router.get("/pools/{pool}/map")
async def get_map(pool: PoolName, query: InQuery[ViewQuery], call: AsReader) -> View[Map]:
    """A sample of the pool in two dimensions, where similar items lie close together."""
    return await view(call, pool, maps.KIND, query.wait, maps.present)
