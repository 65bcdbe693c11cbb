from typing import Annotated

from fastapi import Query

from nextpick.schemas.fields import PoolName
from nextpick.schemas.suggestions import SourceQuery, SuggestionsAccepted, SuggestionsIn
from nextpick_server.api.suggestions import service
from nextpick_server.web.call import AsWriter
from nextpick_server.web.route import guarded_router

router = guarded_router("labels")


@router.post("/pools/{pool}/suggestions")
def post_suggestions(pool: PoolName, body: SuggestionsIn, call: AsWriter) -> SuggestionsAccepted:
    """Add or replace one source's suggestions, all or none. They are never labels."""
    return call.write(SuggestionsAccepted, lambda conn: service.add(conn, pool, body))


@router.delete("/pools/{pool}/suggestions")
def delete_suggestions(
    pool: PoolName, query: Annotated[SourceQuery, Query()], call: AsWriter
) -> SuggestionsAccepted:
    """Withdraw all of one source's suggestions. Stored models stay as they are."""
    return call.write(SuggestionsAccepted, lambda conn: service.remove(conn, pool, query.source))
