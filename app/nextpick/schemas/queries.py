from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field

from nextpick.schemas.fields import (
    MAX_BATCH,
    BatchSize,
    Extensible,
    ItemId,
    Name,
    PoolName,
    Request,
    Time,
    Token,
    Wait,
    example,
)
from nextpick.schemas.jobs import Picked
from nextpick.schemas.notices import Notice

Reason = Literal["computing", "all_leased", "needs_job", "failed", "exhausted"]

Session = Annotated[
    Token | None,
    Field(
        description="Tells one annotator's tabs or devices apart. An item that several were shown is given "
        "back only when the last of them releases it."
    ),
]


class NextQuery(Request):
    pool: PoolName
    annotator: Name | None = Field(
        None,
        description="Top this annotator's holdings up to `limit`. Without it, nothing is leased.",
        examples=["annotator-1"],
    )
    session: Session = None
    limit: BatchSize = 1
    wait: Wait = Field(0, description="Seconds to wait while the answer is `computing`.")
    min_version: int | None = Field(
        None,
        ge=0,
        description="Answer `computing` while the ranking is of an older snapshot and another is on its way.",
    )


class Suggestion(BaseModel):
    label: Any
    source: str
    confidence: float | None


class QueryItem(Picked):
    data: dict[str, Any] | None
    metadata: dict[str, Any] | None
    lease_expires_at: Time | None
    job: str | None = Field(None, description="Null if the item is here only for a further opinion.")
    rank: int | None = None
    score: float | None = None
    explanation: dict[str, Any] = Field(default_factory=dict)
    suggestion: Suggestion | None = Field(
        None, description="The surest source's. Never given for the holdout or another random sample."
    )
    again: bool = Field(False, description="It has a label already. Your answer is one more vote beside it.")


class NextItems(BaseModel):
    data: list[QueryItem]
    reason: Extensible[Reason] | None = Field(None, description="Why `data` is empty.")
    retry_after_seconds: float | None = None
    goal_reached: bool = Field(False, description="`data` is empty because the pool's goal is reached.")
    notices: list[Notice] = Field(default_factory=list, description="What keeps the pool from working.")


class LeaseRequest(Request):
    model_config = example({"pool": "tickets", "annotator": "annotator-1", "ids": ["t-2"]})

    pool: PoolName
    annotator: Name
    ids: list[ItemId] = Field(max_length=MAX_BATCH)
    session: Session = None


class SkipRequest(LeaseRequest):
    note: str | None = Field(
        None,
        max_length=2000,
        pattern=r"^[^\x00]*$",
        description="Why, for the lead. No annotator sees another's.",
    )


class Skipped(BaseModel):
    skipped: list[str]
    retired: list[str] = Field(description="Those that nobody will be offered again.")


class Released(BaseModel):
    released: list[str]


class Renewed(BaseModel):
    renewed: list[str]
    lost: list[str] = Field(description="Not held any more. A label for one is still accepted.")
    lease_expires_at: Time


class Unskipped(BaseModel):
    unskipped: list[str] = Field(description="Those that this annotator had skipped.")
    held: list[str] = Field(description="Those of them that they hold again, since nobody else has them.")


class ClearSkips(Request):
    model_config = example({"ids": ["t-2"]})

    ids: list[ItemId] | None = Field(None, max_length=MAX_BATCH, description="Null is the whole pool.")


class SkipsCleared(BaseModel):
    cleared: int = Field(description="Items that someone had skipped.")
    brought_back: int = Field(description="Those of them that had retired.")
