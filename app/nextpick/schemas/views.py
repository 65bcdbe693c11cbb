"""What a worker computes for a reader, such as the report."""

from typing import Generic

from pydantic import BaseModel, Field

from nextpick.schemas.fields import Request, T, Time
from nextpick.schemas.notices import Notice


class ViewQuery(Request):
    wait: float = Field(0, ge=0, le=60, description="Seconds to wait for a result that is up to date.")


class View(BaseModel, Generic[T]):
    result: T | None = Field(description="The last one computed. Null before the first.")
    computed_at: Time | None
    stale: bool = Field(description="The pool has changed since, or there is no result.")
    job: str | None = Field(description="The job that is computing the next result.")
    error: str | None = Field(description="Why there is no new result.")
    notices: list[Notice] = Field(default_factory=list, description="What holds `job` up.")
