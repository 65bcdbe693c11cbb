from typing import Annotated

from fastapi import Query, Response

from nextpick.schemas.fields import Page, Token
from nextpick.schemas.jobs import Job, JobIn, JobsQuery, Result, ResultsQuery, StrategyInfo, Waiting
from nextpick_server.api.jobs import service
from nextpick_server.store import jobs as job_store
from nextpick_server.web.call import AsAnyone, AsReader, AsWriter
from nextpick_server.web.route import guarded_router
from nextpick_server.work import strategies

router = guarded_router("jobs")


def located(job: Job, response: Response) -> Job:
    response.headers["Location"] = f"/jobs/{job.id}"
    return job


@router.post("/jobs", status_code=202)
def create_job(body: JobIn, call: AsWriter, response: Response) -> Job:
    """Rank a pool as it is now. The result becomes the pool's live ranking."""
    call.caller.need_pool(body.pool)
    limit = call.settings.max_queued_jobs
    return located(call.write(Job, lambda conn: service.create(conn, body, call.caller, limit)), response)


@router.get("/jobs")
def list_jobs(query: Annotated[JobsQuery, Query()], call: AsReader) -> Page[Job]:
    """Newest first."""
    with call.db.read() as conn:
        return service.list_jobs(conn, query, call.caller)


@router.get("/jobs/{id}")
async def get_job(id: Token, query: Annotated[Waiting, Query()], call: AsReader) -> Job:
    def look() -> Job:
        with call.db.read() as conn:
            return service.get(conn, id, call.caller)

    return await call.wait(query.wait, look, until=lambda job: job.state not in job_store.ACTIVE)


@router.get("/jobs/{id}/results")
def job_results(id: Token, query: Annotated[ResultsQuery, Query()], call: AsReader) -> Page[Result]:
    """The picks, best first, each with why it was picked."""
    with call.db.read() as conn:
        return service.list_results(conn, id, query, call.caller)


@router.post("/jobs/{id}/cancel")
def cancel_job(id: Token, call: AsWriter) -> Job:
    """Stop a job. One that has ended stays as it is."""
    return call.write(Job, lambda conn: service.cancel(conn, id, call.caller))


@router.get("/strategies")
def list_strategies(call: AsAnyone) -> Page[StrategyInfo]:
    return Page(data=strategies.describe_all())
