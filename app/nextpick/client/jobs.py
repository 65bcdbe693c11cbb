"""Jobs, and how the service is doing."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from datetime import datetime
from typing import Any, TypedDict, Unpack

from nextpick.client.connection import LONGEST_POLL, Connection, Id, given, id_list, segment
from nextpick.client.errors import JobFailed, WaitTimeout
from nextpick.schemas.jobs import Job, Result, StrategyInfo
from nextpick.schemas.keys import Key
from nextpick.schemas.monitoring import Health, Readiness, Timing, Worker

OnJob = Callable[[Job], object]

_PROGRESS_SECONDS = 0.5


class JobOptions(TypedDict, total=False):
    """One left out, or None, is taken from the pool."""

    strategy: str | None
    params: Mapping[str, Any] | None
    batch_size: int | None
    seed: int | None
    filter: Mapping[str, Any] | None
    ids: Iterable[Id] | None
    queue: str | None


class JobFilters(TypedDict, total=False):
    pool: str | None
    state: str | None
    strategy: str | None
    kind: str | None
    since: datetime | None
    until: datetime | None


def _path(job: Job | str, rest: str = "") -> str:
    return f"/jobs/{segment(job if isinstance(job, str) else job.id, 'job id')}{rest}"


class JobCalls(Connection):
    def start_job(self, pool: str, **options: Unpack[JobOptions]) -> Job:
        """Rank the pool as it is now. The result becomes its live ranking."""
        body = given({"pool": pool, **options})
        if "ids" in body:
            body["ids"] = id_list(body["ids"])
        return self._call(Job, "POST", "/jobs", body)

    def job(self, job: Job | str) -> Job:
        return self._call(Job, "GET", _path(job))

    def jobs(self, **filters: Unpack[JobFilters]) -> Iterator[Job]:
        """Newest first."""
        return self._pages(Job, "/jobs", **filters)

    def wait(self, job: Job | str, *, timeout: float | None = None, progress: OnJob | None = None) -> Job:
        """The job once it has succeeded. `progress` gets it twice a second until then, and at the end."""
        seconds = math.inf if timeout is None else timeout
        longest = LONGEST_POLL if progress is None else _PROGRESS_SECONDS
        for now in self._polled(Job, _path(job), {}, seconds, longest):
            if progress is not None:
                progress(now)
            if now.state == "succeeded":
                return now
            if now.ended:
                outcome = f"failed: {now.error}" if now.state == "failed" else "was cancelled."
                raise JobFailed(f"Job {now.id} {outcome}", now)
        raise WaitTimeout(f"The job has not ended after {seconds:g} s, and goes on.")

    def results(self, job: Job | str) -> list[Result]:
        """The picks, best first."""
        return list(self._pages(Result, _path(job, "/results")))

    def select(
        self,
        pool: str,
        *,
        timeout: float | None = None,
        progress: OnJob | None = None,
        **options: Unpack[JobOptions],
    ) -> list[Result]:
        """Start a job, wait for it, and give its picks."""
        return self.results(self.wait(self.start_job(pool, **options), timeout=timeout, progress=progress))

    def cancel(self, job: Job | str) -> Job:
        """A job that has ended stays as it is."""
        return self._call(Job, "POST", _path(job, "/cancel"))

    def strategies(self) -> list[StrategyInfo]:
        return list(self._pages(StrategyInfo, "/strategies"))

    def timings(self, *, bucket_seconds: int | None = None, **filters: Unpack[JobFilters]) -> list[Timing]:
        """Job times by strategy and phase."""
        return list(self._pages(Timing, "/timings", bucket_seconds=bucket_seconds, **filters))

    def workers(self) -> list[Worker]:
        return list(self._pages(Worker, "/workers"))

    def metrics(self) -> str:
        """In Prometheus's text format."""
        return self._send("GET", "/metrics").text

    def current_key(self) -> Key:
        """What this client's key may do."""
        return self._call(Key, "GET", "/keys/current")

    def health(self) -> Health:
        return self._call(Health, "GET", "/healthz")

    def readiness(self) -> Readiness:
        return self._call(Readiness, "GET", "/readyz")
