from collections.abc import Callable
from functools import partial
from typing import TypeVar

from sqlalchemy import Connection

from nextpick.schemas.fields import Page, Token
from nextpick.schemas.jobs import Job, JobIn, JobsQuery, Result, ResultsQuery, StrategyInfo, Waiting
from nextpick_server.api.jobs import service
from nextpick_server.store import jobs as job_store
from nextpick_server.store.pools import PoolRecord
from nextpick_server.web.call import AsAnyone, AsReader, AsWriter, Call, InQuery
from nextpick_server.web.route import guarded_router
from nextpick_server.work import strategies

B = TypeVar("B")

router = guarded_router("jobs")


def start_job(call: Call, pool: str, enqueue: Callable[[Connection, PoolRecord, B], str], body: B) -> Job:
    """For every route that starts a job. `enqueue` gets the locked pool, and gives the new job's id."""

    def start(conn: Connection, locked: PoolRecord) -> Job:
        job_store.refuse_if_backed_up(conn, locked, call.settings.max_queued_jobs)
        return service.get(conn, enqueue(conn, locked, body), call.caller)

    job = call.change(pool, start)
    call.response.headers["Location"] = f"/jobs/{job.id}"
    return job


@router.post("/jobs", status_code=202)
def create_job(body: JobIn, call: AsWriter) -> Job:
    """Rank a pool as it is now. The result becomes the pool's live ranking."""
    call.caller.need_pool(body.pool)
    return start_job(call, body.pool, service.create, body)


@router.get("/jobs")
def list_jobs(query: InQuery[JobsQuery], call: AsReader) -> Page[Job]:
    """Newest first."""
    return call.look(service.list_jobs, query, call.caller)


@router.get("/jobs/{id}")
async def get_job(id: Token, query: InQuery[Waiting], call: AsReader) -> Job:
    look = partial(call.look, service.get, id, call.caller)
    return await call.wait(query.wait, look, until=lambda job: job.state not in job_store.ACTIVE)


@router.get("/jobs/{id}/results")
def job_results(id: Token, query: InQuery[ResultsQuery], call: AsReader) -> Page[Result]:
    """The picks, best first, each with why it was picked."""
    return call.look(service.list_results, id, query, call.caller)


@router.post("/jobs/{id}/cancel")
def cancel_job(id: Token, call: AsWriter) -> Job:
    """Stop a job. One that has ended stays as it is."""
    return call.write(service.cancel, id, call.caller)


@router.get("/strategies")
def list_strategies(call: AsAnyone) -> Page[StrategyInfo]:
    return Page(data=strategies.describe_all())
