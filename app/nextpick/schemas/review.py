from typing import Any, Literal

from pydantic import BaseModel, Field

from nextpick.schemas.fields import MAX_BATCH, ItemId, Name, Request, Time, example
from nextpick.schemas.labels import ClassEpoch, Vote
from nextpick.schemas.reports import Estimate, Example
from nextpick.schemas.views import ViewQuery

Reason = Literal["disagreement", "likely_mislabel"]


class Confusion(BaseModel):
    said: Any
    meant: Any = Field(description="What those items most likely are.")
    count: int
    examples: list[Example]


class Annotator(BaseModel):
    name: str
    labels: int = Field(description="Labels and corrections given, ever.")
    labels_last_hour: int
    labels_last_day: int
    median_seconds: float | None = Field(description="From one label to the next, lately, without breaks.")
    last_label_at: Time | None
    skipped: int
    leased: int
    compared: int = Field(description="Pairs of their label and another annotator's on the same item.")
    agreement: float | None = Field(
        description="The share of those pairs that are equal. For spans and boxes, their mean F1 by overlap."
    )
    kappa: float | None = Field(description="Agreement beyond chance (Cohen), in a classification pool.")
    expert: bool = False
    error_rate: Estimate | None = Field(
        None, description="The share of their labels that are wrong. Null with too few labels."
    )
    far_worse: bool = Field(False, description="They err far more often than the others.")
    confusions: list[Confusion] = Field(default_factory=list, description="Their commonest mistakes.")


class AnnotatorsQuery(Request):
    wait: float | None = Field(
        None,
        ge=0,
        le=60,
        description="Seconds to wait for error rates that are out of date. By default 20, if a worker runs.",
    )


class Annotators(BaseModel):
    data: list[Annotator]
    next_cursor: None = None
    agreement: float | None = Field(description="Over all pairs of labels on one item.")
    kappa: float | None
    unnamed_error_rate: Estimate | None = Field(
        None, description="Of the labels that name nobody, such as imported ones."
    )
    computing: bool = Field(False, description="Newer error rates are on their way.")


class ReviewQuery(ViewQuery):
    reason: Reason | None = None
    limit: int = Field(100, ge=1, le=1000)


class ReviewItem(BaseModel):
    id: str
    data: dict[str, Any] | None
    reason: Reason
    label: Any = Field(description="As it stands.")
    votes: list[Vote]
    suggestion: str | None = Field(description="The class given by a model that never saw this label.")
    confidence: float | None = Field(description="That model's probability of `suggestion`.")


class ReviewQueue(BaseModel):
    disagreements: int
    likely_mislabels: int
    retired: int = Field(description="Unfinished items that were skipped too often to be offered again.")
    items: list[ReviewItem] = Field(description="Disagreements first, then the likeliest mislabels.")


class Decision(Request):
    id: ItemId
    label: Any = Field(description="The right label, which may be the present one. Null reopens.")


class DecisionsIn(Request):
    model_config = example({"decisions": [{"id": "t-1", "label": "billing"}], "reviewer": "reviewer-1"})

    decisions: list[Decision] = Field(max_length=MAX_BATCH)
    reviewer: Name | None = None
    own_only: bool | None = Field(
        None,
        description="By default a named reviewer never replaces or withdraws another's decision. "
        "With false they do, unless the key is tied to them.",
    )
    class_epoch: ClassEpoch | None = Field(None, description="As for labels.")
