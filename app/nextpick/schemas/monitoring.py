from typing import Literal

from pydantic import BaseModel, Field

from nextpick.schemas.fields import Extensible, Time
from nextpick.schemas.jobs import JobFilters


class TimingsQuery(JobFilters):
    bucket_seconds: int | None = Field(
        None, ge=1, le=10**9, description="Give a row for each period of this length."
    )


class Timing(BaseModel):
    strategy: str = Field(description="The kind, for a job that has no strategy.")
    phase: str = Field(
        description="A phase of the run, `run` for all of it, or `queued` for the wait before."
    )
    period_start: Time | None
    count: int
    p50_seconds: float
    p95_seconds: float
    max_seconds: float


class Health(BaseModel):
    status: Extensible[Literal["ok"]] = "ok"


class Readiness(BaseModel):
    status: Extensible[Literal["ok", "degraded"]] = Field(
        description="`degraded` while the database is read-only: reads work, and writes get 503."
    )
    queue: Extensible[Literal["embedded", "up", "down"]] = Field(
        description="Labels and hand-out work without Redis."
    )
    workers: int


class Worker(BaseModel):
    id: str
    device: str
    queues: list[str]
    busy: bool
    started_at: Time
    seen_at: Time
