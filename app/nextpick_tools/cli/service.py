"""How commands reach a running service, and wait for it."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

from nextpick_tools.cli.operate import settings_for
from nextpick_tools.cli.output import Failure, cell, progress_bar, warn, warn_of, warn_of_skipped

if TYPE_CHECKING:
    from nextpick.client import Client
    from nextpick.schemas.embedding import EmbeddingProgress
    from nextpick.schemas.fields import T
    from nextpick.schemas.jobs import Job
    from nextpick.schemas.views import View

Service: TypeAlias = "Client"
"""Names the client without importing it, which would slow `--help` down."""

WORKER_PATIENCE_SECONDS = 20
_QUIET_SECONDS = 10


@contextmanager
def connect(url: str | None, key: str | None = None) -> Iterator[Service]:
    """A wrong address is reported at once. Later failures are tried again."""
    from nextpick.client import Client
    from nextpick.client.errors import ApiError, Unauthorized, Unreachable

    with Client(url, key) as client:
        patience, client.retry_seconds = client.retry_seconds, 0
        try:
            client.health()
        except (Unreachable, ApiError) as error:
            raise Failure(f"{error} Start `nextpick serve`, or set --url or NEXTPICK_URL.") from None
        client.retry_seconds = patience
        try:
            yield client
        except Unauthorized as error:
            cause = "The service needs an API key." if error.code == "key_required" else str(error)
            raise Failure(f"{cause} Set NEXTPICK_API_KEY.") from None


@contextmanager
def local_service(data_dir: Path | None, *, private: bool = False) -> Iterator[Service]:
    """A service inside this command, on a free port.

    A `private` one stays out of a configured database, and gets past any keys of the folder's own.
    """
    from nextpick_worker.runtime.hosting import serving, serving_privately

    os.environ.setdefault("NEXTPICK_LOG_LEVEL", "error")
    settings = settings_for(data_dir)
    if private:
        with serving_privately(settings) as (url, key), connect(url, key) as client:
            yield client
    else:
        with serving(settings) as url, connect(url) as client:
            yield client


def follow(client: Service, job: "Job | str", timeout: float | None = None) -> "Job":
    """Wait for a job to succeed, behind a progress bar."""
    check_at = time.monotonic() + WORKER_PATIENCE_SECONDS

    def show(now: "Job") -> None:
        nonlocal check_at
        update(f"{now.strategy or now.kind}: {(now.phase or now.state).replace('_', ' ')}", now.progress, 1)
        if now.state == "queued" and time.monotonic() > check_at:
            check_at = float("inf")
            if not any(now.queue in worker.queues for worker in client.workers()):
                warn(f"No worker serves the queue {now.queue!r}. Job {now.id} waits for `nextpick worker`.")

    with progress_bar() as update:
        ended = client.wait(job, timeout=timeout, progress=show)
    warn(*ended.warnings)
    return ended


def follow_view(what: str, fetch: "Callable[..., View[T]]", wait: float) -> "T":
    """Says early what holds a view up, and waits on, since a worker may yet come."""
    with progress_bar(what):
        view = fetch(wait=min(wait, _QUIET_SECONDS))
        warn_of(view.notices)
        if view.stale and view.job and wait > _QUIET_SECONDS:
            view = fetch(wait=wait - _QUIET_SECONDS)
    if view.result is None:
        raise Failure(
            view.error or "There is no result yet. Is a worker running? `nextpick workers` shows them."
        )
    if view.error:
        warn(view.error)
    elif view.stale and view.computed_at:
        warn(f"The pool has changed since this was computed, at {cell(view.computed_at)}.")
    return view.result


def follow_embedding(client: Service, pool: str) -> "EmbeddingProgress | None":
    """Wait until the pool's embedder has ended, behind a progress bar."""
    warn_at = time.monotonic() + WORKER_PATIENCE_SECONDS
    with progress_bar() as update:
        while (state := (now := client.pool(pool)).embedding) and state.state == "running":
            unserved = [notice for notice in now.notices if notice.code == "no_worker"]
            if unserved and time.monotonic() >= warn_at:
                warn_at = float("inf")
                warn_of(unserved)
            update("Embedding" if state.total else "Loading the model", state.done, state.total or None)
            time.sleep(0.5)
    return state


def warn_of_not_embedded(client: Service, pool: str, count: int) -> None:
    warn_of_skipped(((item.id, item.cause) for item in client.not_embedded(pool)), count)
