from typing import Annotated, Any, Literal

from pydantic import AwareDatetime, BaseModel, Field

from nextpick.schemas.fields import (
    MAX_BATCH,
    BatchSize,
    Extensible,
    ItemId,
    Name,
    Paging,
    PoolName,
    Request,
    Time,
    Wait,
    example,
)
from nextpick.schemas.filters import Filter
from nextpick.schemas.pool_settings import QueueName, Seed

FinalState = Literal["succeeded", "failed", "cancelled"]
JobState = Literal["queued", "running", "succeeded", "failed", "cancelled"]


class JobIn(Request):
    """A field left out is taken from the pool."""

    model_config = example(
        {"pool": "tickets", "strategy": "dw-mala", "params": {"alpha": 0.5}, "batch_size": 2}
    )

    pool: PoolName
    strategy: Name | None = None
    params: dict[str, Any] | None = Field(
        None, description="Laid over the pool's, if the strategy is the pool's."
    )
    batch_size: BatchSize | None = Field(None, description="With `params.budget`, the default is the limit.")
    seed: Seed | None = Field(None, description="If left out, it follows from the pool's seed.")
    filter: Filter | None = None
    ids: Annotated[list[ItemId], Field(max_length=100_000, fail_fast=True)] | None = Field(
        None, description="Pick only from these items."
    )
    queue: QueueName | None = None


class Timings(BaseModel):
    queued_seconds: float | None
    run_seconds: float | None
    phases: dict[str, float]


class Job(BaseModel):
    id: str
    pool: str
    kind: str = Field(description="`select` ranks items. Other kinds are started by their own routes.")
    trigger: Extensible[Literal["request", "auto"]]
    state: Extensible[JobState]
    progress: float = Field(description="From 0 to 1.")
    phase: str | None
    strategy: str | None
    params: dict[str, Any] = Field(description="With every default filled in.")
    batch_size: int | None
    seed: int
    filter: dict[str, Any] | None
    queue: str
    version: int = Field(description="The snapshot that the job reads.")
    label_version: int = Field(description="The last event of the labels' history that the job reads.")
    attempt: int
    worker: str | None
    result_count: int
    pruned: bool = Field(description="Its results have made way for those of newer jobs.")
    warnings: list[str]
    diagnostics: dict[str, Any]
    error: str | None
    timings: Timings
    created_at: Time
    started_at: Time | None
    finished_at: Time | None

    @property
    def ended(self) -> bool:
        return self.state not in ("queued", "running")


class JobFilters(Request):
    pool: PoolName | None = None
    state: JobState | None = None
    strategy: Name | None = None
    kind: Name | None = None
    since: AwareDatetime | None = Field(None, description="Created at or after this time.")
    until: AwareDatetime | None = Field(None, description="Created before this time.")


class JobsQuery(JobFilters, Paging):
    pass


class Waiting(Request):
    wait: Wait = Field(0, description="Seconds to wait for the job to end.")


class ResultsQuery(Paging):
    limit: BatchSize = MAX_BATCH


class Region(BaseModel):
    """In fractions of the image."""

    x: float
    y: float
    width: float
    height: float


class Picked(BaseModel):
    """What a job's results and the queue both say of an item."""

    id: str
    regions: list[Region] | None = None
    prediction: str | None = Field(None, description="The likeliest class. Never given for a holdout item.")
    proposal: list[dict[str, Any]] | list[str] | None = Field(
        None,
        description="A model's classes for a multi-label item, or its spans or boxes, each with its "
        "`confidence`. Never given for a holdout item.",
    )
    predicted_by: str | None = Field(
        None, description="`caller` for your probabilities, `head`, `words`, or such as `model 3`."
    )
    holdout: bool = Field(False, description="Its label measures accuracy: train no model on it.")


class Result(Picked):
    rank: int
    score: float
    explanation: dict[str, Any] = Field(description="`reason`, in words, and the figures behind the score.")
    examples: list[str] | None = Field(
        None, description="From a job of kind `ask`: the nearest labelled items that a prompt may show."
    )


class StrategyInfo(BaseModel):
    name: str
    summary: str
    source: str
    needs: list[str]
    tasks: list[str]
    params: dict[str, Any] = Field(description="A JSON Schema.")
