from fastapi import Response

from nextpick.schemas.fields import PoolName
from nextpick.schemas.jobs import Job
from nextpick.schemas.similar import SimilarIn
from nextpick_server.api.items import similar as service
from nextpick_server.api.jobs.routes import located
from nextpick_server.web.call import AsWriter
from nextpick_server.web.route import guarded_router

router = guarded_router("items")


@router.post("/pools/{pool}/similar", status_code=202)
def find_similar(pool: PoolName, body: SimilarIn, call: AsWriter, response: Response) -> Job:
    """Find the unlabelled items most like any of the examples. They are the job's results."""
    limit = call.settings.max_queued_jobs
    return located(
        call.write(Job, lambda conn: service.start(conn, pool, body, call.caller, limit)), response
    )
