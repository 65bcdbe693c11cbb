"""Puts the application together."""

import threading
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from importlib.metadata import version

import anyio.to_thread
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from nextpick.schemas.snapshots import SnapshotIn
from nextpick_server.api.exports import routes as exports
from nextpick_server.api.goals import routes as goals
from nextpick_server.api.groups import routes as groups
from nextpick_server.api.items import routes as items
from nextpick_server.api.jobs import routes as jobs
from nextpick_server.api.keys import routes as keys
from nextpick_server.api.labels import routes as labels
from nextpick_server.api.models import routes as models
from nextpick_server.api.monitoring import routes as monitoring
from nextpick_server.api.pools import routes as pools
from nextpick_server.api.queries import routes as queries
from nextpick_server.api.reports import routes as reports
from nextpick_server.api.review import routes as review
from nextpick_server.api.snapshots import image_routes
from nextpick_server.api.snapshots import routes as snapshots
from nextpick_server.api.suggestions import routes as suggestions
from nextpick_server.api.webhooks import delivery
from nextpick_server.api.webhooks import routes as webhooks
from nextpick_server.app import housekeeping
from nextpick_server.core import lock_reaper, threads
from nextpick_server.core.db import Database
from nextpick_server.core.settings import Settings
from nextpick_server.dashboard import routes as dashboard
from nextpick_server.web import browsers, description, problems
from nextpick_server.web.access import Authenticator
from nextpick_server.web.call import Service
from nextpick_server.web.middleware import RequestFrame
from nextpick_server.work.queue import Waker

ROUTERS = (
    pools.router,
    snapshots.router,
    snapshots.column_router,
    image_routes.router,
    jobs.router,
    queries.router,
    labels.router,
    suggestions.router,
    items.router,
    groups.router,
    exports.router,
    models.router,
    review.router,
    goals.router,
    reports.router,
    pools.embedding_router,
    webhooks.router,
    keys.router,
    monitoring.router,
    monitoring.public_router,
)
# Fewer than the database's connections, so that a request never holds a thread while it waits for one.
_THREADS = 12


def create_app(settings: Settings, db: Database) -> FastAPI:
    waker = None if settings.redis_url is None else Waker(db, settings.redis_url.get_secret_value())
    service = Service(settings, db, Authenticator(db, settings), waker)
    app = FastAPI(
        title="nextpick",
        summary="Active learning as a service: pools go in, the items most worth a label come out.",
        version=version("nextpick"),
        lifespan=_background_work,
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        generate_unique_id_function=lambda route: route.name,
        exception_handlers={HTTPException: _as_problem, RequestValidationError: _as_problem},
    )
    app.state.service = service
    app.add_middleware(RequestFrame, authenticator=service.authenticator, settings=settings)
    browsers.allow(app, settings.cors_origins)
    for router in ROUTERS:
        app.include_router(router)
    dashboard.mount(app)
    description.complete(app, SnapshotIn)
    return app


async def _as_problem(_: Request, error: Exception) -> Response:
    return problems.answer(error)


@asynccontextmanager
async def _background_work(app: FastAPI) -> AsyncIterator[None]:
    service: Service = app.state.service
    db, settings, stop = service.db, service.settings, threading.Event()
    settings.folder()
    anyio.to_thread.current_default_thread_limiter().total_tokens = _THREADS
    for name, work, seconds in (
        ("housekeeping", partial(housekeeping.tidy, db, settings), settings.housekeeping_seconds),
        ("webhooks", partial(delivery.deliver_due, db, settings.webhook_hosts), delivery.POLL_SECONDS),
        ("unblocking", partial(lock_reaper.end_stalled, db), settings.housekeeping_seconds),
    ):
        threads.repeat(name, work, partial(stop.wait, seconds))
    if service.waker is not None:
        service.waker.start()
    yield
    stop.set()
    service.spare_channel.close()
    if service.waker is not None:
        service.waker.stop()
