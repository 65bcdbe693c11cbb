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
from nextpick_server.api.jobs.routes import start_job
from nextpick_server.api.suggestions import service
from nextpick_server.web.call import AsReader, AsWriter, InQuery
from nextpick_server.web.route import guarded_router

router = guarded_router("labels")


@router.post("/pools/{pool}/suggestions")
def post_suggestions(pool: PoolName, body: SuggestionsIn, call: AsWriter) -> SuggestionsAccepted:
    """Add or replace one source's suggestions, which are never labels. An invented class is its error."""
    return call.change(pool, service.add, body)


@router.get("/pools/{pool}/suggestions")
def list_suggestions(
    pool: PoolName, query: InQuery[SuggestionsQuery], call: AsReader
) -> Page[StoredSuggestion]:
    """One source's suggestions and errors, in the order of the items."""
    return call.read(pool, service.list_source, query)


@router.post("/pools/{pool}/suggestions/next", status_code=202)
def start_asking(pool: PoolName, body: AskIn, call: AsWriter) -> Job:
    """Pick items that the source has not answered. They are the job's results, each with its `examples`."""
    return start_job(call, pool, service.start_asking, body)


@router.delete("/pools/{pool}/suggestions")
def delete_suggestions(pool: PoolName, query: InQuery[SourceQuery], call: AsWriter) -> SuggestionsAccepted:
    """Withdraw all of one source's suggestions. Stored models stay as they are."""
    return call.change(pool, service.remove, query.source)
