from functools import partial

import anyio
from fastapi import Response
from starlette.concurrency import run_in_threadpool

from nextpick.formats.batch import FormatError
from nextpick.schemas.fields import Page, Paging, PoolName
from nextpick.schemas.jobs import Job
from nextpick.schemas.keys import Scope
from nextpick.schemas.models import Model, ModelIn, ModelQuery, PredictIn, Predictions
from nextpick_server.api.jobs.routes import start_job
from nextpick_server.api.models import abstaining, export, service
from nextpick_server.api.models.prediction import Predictor
from nextpick_server.api.snapshots import upload_buffer
from nextpick_server.core.db import UNAVAILABLE
from nextpick_server.core.errors import Refusal, Unavailable
from nextpick_server.store import models
from nextpick_server.store.embedding_requests import LONGEST_SECONDS
from nextpick_server.web.call import AsReader, AsWriter, Call, InQuery
from nextpick_server.web.downloads import Download, blocks
from nextpick_server.web.route import Number, guarded_router
from nextpick_server.work import live_model

router = guarded_router("models")
_NO_SETTINGS = ModelIn()


@router.post("/pools/{pool}/models", status_code=202)
def train_model(pool: PoolName, call: AsWriter, body: ModelIn = _NO_SETTINGS) -> Job:
    """Train the pool's next model, once its items are embedded. `diagnostics.model` is then its version."""
    return start_job(call, pool, service.start, body)


@router.get("/pools/{pool}/models")
def list_models(pool: PoolName, paging: InQuery[Paging], call: AsReader) -> Page[Model]:
    """Newest first."""
    return call.read(pool, service.list_models, paging)


@router.get(
    "/pools/{pool}/models/export",
    response_class=Response,
    responses={200: {"content": {"application/zip": {}}}},
)
async def export_model(pool: PoolName, query: InQuery[ModelQuery], call: AsReader) -> Response:
    """A ZIP file of the model, its encoder and `predict.py`, which need no service and no network."""
    job = await call.run(lambda: export.Export(call.db, pool, query.model))
    if not await call.wait(export.LONGEST_SECONDS, job.look, until=bool):
        raise Unavailable("embedding_timed_out", "No worker prepared the encoder in time.", retry_after=5)
    file = await call.run(job.write)
    name, length = f"{pool}-model-{job.model.version}.zip", {"Content-Length": str(file.tell())}
    return Download(call, blocks(file), name, "application/zip", length)


@router.post("/pools/{pool}/models/{version}/promote")
def promote_model(pool: PoolName, version: Number, call: AsWriter) -> Model:
    """Make a version live, be it a waiting or an earlier one. It stays until it is released."""
    return call.change(pool, service.live_after, live_model.promote, version)


@router.post("/pools/{pool}/models/{version}/release")
def release_model(pool: PoolName, version: Number, call: AsWriter) -> Model:
    """Let newer versions take over from a promoted one again. The answer is the version that is now live."""
    return call.change(pool, service.live_after, live_model.release, version)


@router.delete("/pools/{pool}/models/{version}", status_code=204)
def delete_model(pool: PoolName, version: Number, call: AsWriter) -> None:
    """Refused for the live one."""
    call.change(pool, live_model.delete, version)


@router.post("/pools/{pool}/predict")
async def predict(pool: PoolName, body: PredictIn, call: AsReader) -> Predictions:
    """Labels for items like the pool's, in the order sent. Nothing of them is stored without `collect`."""
    if body.collect:
        call.caller.need(Scope.WRITE)
    try:
        predictor = await _embedded(call, pool, body)
    except models.Removed:
        predictor = await _embedded(call, pool, body)
    answer = await call.run(predictor.predict)
    call.service.predictions.add(predictor.pool, answer.data)
    unsure = [item for item, one in zip(body.items, answer.data, strict=True) if one.label is None]
    if body.collect and unsure:
        scratch = upload_buffer.folder(call.settings)
        add = partial(abstaining.collect, call.db, predictor.pool.id, unsure, call.caller.name, scratch)
        try:
            answer.collected = await call.run_alone(add)
            if left_out := len({item.id for item in unsure}) - answer.collected:
                answer.warnings.append(f"The pool has had {left_out:,} of the unsure items' ids before.")
        except (Refusal, FormatError, *UNAVAILABLE) as error:
            answer.warnings.append(abstaining.not_collected(error))
    return answer


async def _embedded(call: Call, pool: str, body: PredictIn) -> Predictor:
    predictor = await call.run(lambda: Predictor(call.db, call.service.spare_channel, pool, body))
    if predictor.needs_worker:
        try:
            if not await call.wait(LONGEST_SECONDS, predictor.look, until=bool):
                raise Unavailable(
                    "embedding_timed_out", "No worker embedded the items in time.", retry_after=5
                )
        finally:
            with anyio.CancelScope(shield=True):
                await run_in_threadpool(predictor.withdraw)
    return predictor
