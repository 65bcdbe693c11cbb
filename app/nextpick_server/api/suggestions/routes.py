from typing import Annotated

from fastapi import Query, Response

from nextpick.schemas.fields import Page, PoolName
from nextpick.schemas.jobs import Job
from nextpick.schemas.suggestions import (
    AskIn,
    SourceQuery,
    StoredSuggestion,
    SuggestionsAccepted,
    SuggestionsIn,
    SuggestionsQuery,
)
from nextpick_server.api.jobs.routes import located
from nextpick_server.api.suggestions import service
from nextpick_server.web.call import AsReader, AsWriter
from nextpick_server.web.route import guarded_router

router = guarded_router("labels")


@router.post("/pools/{pool}/suggestions")
def post_suggestions(pool: PoolName, body: SuggestionsIn, call: AsWriter) -> SuggestionsAccepted:
    """Add or replace one source's suggestions, which are never labels. An invented class is its error."""
    return call.write(SuggestionsAccepted, lambda conn: service.add(conn, pool, body))


@router.get("/pools/{pool}/suggestions")
def list_suggestions(
    pool: PoolName, query: Annotated[SuggestionsQuery, Query()], call: AsReader
) -> Page[StoredSuggestion]:
    """One source's suggestions and errors, in the order of the items."""
    with call.db.read() as conn:
        return service.list_source(conn, pool, query)


@router.post("/pools/{pool}/suggestions/next", status_code=202)
def start_asking(pool: PoolName, body: AskIn, call: AsWriter, response: Response) -> Job:
    """Pick items that the source has not answered. They are the job's results, each with its `examples`."""
    limit = call.settings.max_queued_jobs
    return located(
        call.write(Job, lambda conn: service.start_asking(conn, pool, body, call.caller, limit)), response
    )


@router.delete("/pools/{pool}/suggestions")
def delete_suggestions(
    pool: PoolName, query: Annotated[SourceQuery, Query()], call: AsWriter
) -> SuggestionsAccepted:
    """Withdraw all of one source's suggestions. Stored models stay as they are."""
    return call.write(SuggestionsAccepted, lambda conn: service.remove(conn, pool, query.source))
