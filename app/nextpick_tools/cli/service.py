"""How commands reach a running service, and wait for it."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from nextpick_tools.cli.operate import settings_for
from nextpick_tools.cli.output import Failure, progress_bar, warn

if TYPE_CHECKING:
    from nextpick.client import Client
    from nextpick.schemas.jobs import Job

WORKER_PATIENCE_SECONDS = 20


@contextmanager
def connect(url: str | None, key: str | None = None) -> Iterator["Client"]:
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
def local_service(data_dir: Path | None, *, private: bool = False) -> Iterator["Client"]:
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


def follow(client: "Client", job: "Job | str", timeout: float | None = None) -> "Job":
    """Wait for a job to succeed, behind a progress bar."""
    check_at = time.monotonic() + WORKER_PATIENCE_SECONDS

    def show(now: "Job") -> None:
        nonlocal check_at
        update(f"{now.strategy or now.kind}: {(now.phase or now.state).replace('_', ' ')}", now.progress, 1)
        if now.state == "queued" and time.monotonic() > check_at:
            check_at = float("inf")
            if not any(now.queue in worker.queues for worker in client.workers()):
                warn([f"No worker serves the queue {now.queue!r}. Job {now.id} waits for `nextpick worker`."])

    with progress_bar() as update:
        ended = client.wait(job, timeout=timeout, progress=show)
    warn(ended.warnings)
    return ended
