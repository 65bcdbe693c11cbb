"""Views of a pool that a worker computes. Reading one starts the job that brings it up to date."""

from typing import Generic, TypeVar

from pydantic import BaseModel, Field

from nextpick_server.fields import Request, Time

T = TypeVar("T")


class ViewQuery(Request):
    wait: float = Field(0, ge=0, le=60, description="Seconds to wait for a result that is up to date.")


class View(BaseModel, Generic[T]):
    result: T | None = Field(description="The last one computed. Null before the first.")
    computed_at: Time | None
    stale: bool = Field(description="The pool has changed since, or there is no result.")
    job: str | None = Field(description="The job that is computing the next result.")
    error: str | None = Field(description="Why the last job gave no result.")
