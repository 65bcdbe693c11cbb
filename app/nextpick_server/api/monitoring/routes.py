import anyio.to_thread
from fastapi import APIRouter, Request
from fastapi.responses import PlainTextResponse

from nextpick.schemas.fields import Page
from nextpick.schemas.monitoring import Health, Readiness, Timing, TimingsQuery, Worker
from nextpick_server.api.monitoring import metrics, timings
from nextpick_server.store import workers
from nextpick_server.web.call import AsReader, InQuery, service_of
from nextpick_server.web.problems import PROBLEMS
from nextpick_server.web.route import guarded_router

router = guarded_router("monitoring")
public_router = APIRouter(tags=["monitoring"], responses=PROBLEMS)


@router.get("/timings")
def job_timings(query: InQuery[TimingsQuery], call: AsReader) -> Page[Timing]:
    """Job times by strategy and phase, of succeeded jobs unless `state` says otherwise."""
    return Page(data=call.look(timings.summarise, query, call.caller))


@router.get("/workers")
def list_workers(call: AsReader) -> Page[Worker]:
    return Page(data=call.look(workers.live))


@router.get("/metrics", response_class=PlainTextResponse)
def prometheus_metrics(call: AsReader) -> PlainTextResponse:
    text = call.look(metrics.render, call.caller, call.service.waker, call.service.predictions)
    return PlainTextResponse(text, media_type="text/plain; version=0.0.4")


@public_router.get("/healthz")
async def liveness() -> Health:
    """The process answers."""
    return Health()


@public_router.get("/readyz")
async def readiness(request: Request) -> Readiness:
    """The database answers. Unless `status` is `degraded`, labels can be taken and items handed out."""
    service = service_of(request)

    def count_workers() -> int:
        with service.db.read() as conn:
            return len(workers.live(conn))

    count = await anyio.to_thread.run_sync(count_workers, limiter=service.health_checks)
    waker = service.waker
    return Readiness(
        status="degraded" if service.db.is_read_only else "ok",
        queue="embedded" if waker is None else "up" if waker.redis_is_up else "down",
        workers=count,
    )
