from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field

from nextpick.schemas.fields import (
    MAX_BATCH,
    Extensible,
    IdText,
    ItemId,
    Name,
    Paging,
    Request,
    Time,
    example,
)

ClassEpoch = Annotated[int, Field(ge=0, lt=2**53)]


class LabelIn(Request):
    id: ItemId
    label: Any = Field(description="In the shape of the pool's task. Null retracts.")
    annotator: Name | None = None


class LabelsIn(Request):
    model_config = example({"labels": [{"id": "t-1", "label": "billing", "annotator": "annotator-1"}]})

    labels: list[LabelIn] = Field(max_length=MAX_BATCH, fail_fast=True)
    own_only: bool | None = Field(
        None,
        description="By default a label that names its annotator changes only that annotator's own. "
        "With false it replaces anyone's, unless the key is tied to an annotator.",
    )
    class_epoch: ClassEpoch | None = Field(
        None, description="The pool's, when the labels were chosen. They follow the renamings since."
    )


class LabelsAccepted(BaseModel):
    recorded: int = Field(description="Labels, corrections and retractions added to the history.")
    unchanged: int = Field(description="Those that repeated what stood already.")
    labelled: int = Field(description="The pool's labelled items now.")
    overruled: list[str] = Field(
        default_factory=list,
        description="Ids whose label is kept as a vote, because a decision or an earlier answer gives the "
        "item another.",
    )


class RenamesQuery(Request):
    since: ClassEpoch = Field(0, description="An earlier `class_epoch` of the pool.")


class Renames(BaseModel):
    class_epoch: int
    classes: list[str]
    renamed: dict[str, str] = Field(description="Old name to new.")


class Origin(BaseModel):
    """How an item came to be labelled."""

    arm: Extensible[Literal["active", "holdout", "control"]]
    job: str
    strategy: str
    round: int
    rank: int


class Vote(BaseModel):
    annotator: str | None
    label: Any


class CurrentLabel(BaseModel):
    id: str
    label: Any = Field(description="The consensus, where several annotators gave one.")
    annotators: list[str]
    votes: int
    labelled_at: Time
    origin: Origin | None = Field(description="Null if the item was in no ranking when it was labelled.")


class HistoryQuery(Paging):
    id: IdText | None = Field(None, description="Only this item.")
    annotator: Name | None = None


class LabelEvent(BaseModel):
    sequence: int = Field(
        description="Rises through a pool's history. Give it as `cursor` to read on from it."
    )
    id: str
    label: Any = Field(description="Null is a retraction.")
    annotator: str | None
    key_name: str | None = Field(description="The API key that sent it.")
    source: Extensible[Literal["labels", "snapshot", "class_change", "review", "withdrawal", "restoration"]]
    further: bool = Field(False, description="A second opinion that the queue asked for.")
    created_at: Time
    current: bool = Field(description="False once corrected or retracted.")
