from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, Field, TypeAdapter, ValidationError

from nextpick.schemas.fields import (
    MAX_BATCH,
    Extensible,
    IdText,
    ItemId,
    Name,
    Page,
    Paging,
    Request,
    Time,
    Token,
    example,
)
from nextpick.schemas.filters import Filter
from nextpick.schemas.labels import LabelEvent, Origin, Vote
from nextpick.schemas.queries import Suggestion

State = Literal["unlabelled", "labelled", "machine", "skipped", "disputed"]

_CONDITIONS = TypeAdapter[dict[str, Any]](Filter)
_FRACTION = r"[01](\.[0-9]{1,6})?"


def conditions_in(text: str) -> dict[str, Any]:
    """As `filters.matches` takes them."""
    try:
        conditions: dict[str, Any] = _CONDITIONS.dump_python(_CONDITIONS.validate_json(text), warnings=False)
    except ValidationError as error:
        raise ValueError(f"must be a filter in JSON: {error.errors()[0]['msg']}") from None
    return conditions


def _is_filter(text: str) -> str:
    conditions_in(text)
    return text


class ItemFilter(Request):
    """An item must meet every condition that is given."""

    id: list[IdText] = Field(default_factory=list, max_length=200, description="Only these items.")
    q: str | None = Field(
        None,
        max_length=200,
        pattern=r"^[^\x00]*$",
        description="Words that must all be in the item's data, in any case. Quotation marks make a phrase.",
    )
    label: Name | None = Field(None, description="A class in the label that people or the machine gave.")
    annotator: Name | None = Field(
        None, description="Their label stands on the item. With the state `skipped`, they skipped it."
    )
    state: State | None = Field(
        None,
        description="`labelled` by people, which includes `disputed`; by `machine`; or `unlabelled`, which "
        "includes `skipped`.",
    )
    group: int | None = Field(None, ge=0, lt=2**15, description="Of the last result of `groups`.")
    prediction: Name | None = Field(None, description="The model's class.")
    min_confidence: float | None = Field(None, ge=0, le=1)
    max_confidence: float | None = Field(None, ge=0, le=1)
    filter: Annotated[str, Field(max_length=8000), AfterValidator(_is_filter)] | None = Field(
        None, description='Conditions on metadata as for a job, in JSON: {"lang": "en"}.'
    )
    job: Token | None = Field(None, description="The results of a job, such as a search for similar items.")
    region: str | None = Field(
        None,
        pattern=f"^{_FRACTION}(,{_FRACTION}){{3}}$",
        description="The points of the last map between two corners: x,y,x,y.",
    )

    @property
    def is_given(self) -> bool:
        return any(getattr(self, name) not in (None, []) for name in ItemFilter.model_fields)

    @property
    def needs_predictions(self) -> bool:
        return (self.prediction, self.min_confidence, self.max_confidence) != (None, None, None)


class ItemsQuery(ItemFilter, Paging):
    with_data: bool = Field(True, description="False leaves `data` null, which may hold whole images.")
    predictions: bool = Field(
        False, description="Fill `prediction` and `confidence`, as a condition on them does too."
    )
    wait: float = Field(0, ge=0, le=60, description="Seconds to wait for predictions that are up to date.")


class Skip(BaseModel):
    annotator: str
    note: str | None
    created_at: Time


class Item(BaseModel):
    id: str
    in_pool: bool = Field(description="False once a `replace` snapshot has left it out.")
    data: dict[str, Any] | None
    metadata: dict[str, Any] | None
    label: Any = Field(description="The one that people gave.")
    retired: bool = Field(description="Skipped too often to be offered again.")
    state: Extensible[State]
    annotators: list[str] = Field(description="Those whose label stands.")
    skips: list[Skip]
    machine_label: Any = Field(description="The one that the goal `finish` certified.")
    blind: bool = Field(
        description="It awaits a label for the holdout or another random sample, so no model's answer and "
        "no suggestion is shown."
    )
    suggestion: Suggestion | None = Field(description="The surest source's.")
    prediction: str | None = Field(description="Of a model that has not learned this item's label.")
    confidence: float | None


class ItemPage(Page[Item]):
    predicting: bool = Field(False, description="Newer predictions are being computed.")


class ItemQuery(Request):
    item: IdText = Field(description="Its id.", examples=["t-1"])


class ItemVote(Vote):
    decision: bool = Field(description="A reviewer's, which overrules the other votes.")


class ItemDetail(Item):
    votes: list[ItemVote]
    suggestions: list[Suggestion]
    history: list[LabelEvent] = Field(description="The last 100 events, the newest first.")
    origin: Origin | None = Field(description="How it was last picked.")


class AnswersQuery(Paging):
    annotator: Name = Field(examples=["annotator-1"])


class Answer(BaseModel):
    id: str
    data: dict[str, Any] | None
    label: Any = Field(description="The annotator's own, whatever others have said.")
    labelled_at: Time


class AnswerPage(Page[Answer]):
    class_epoch: int = Field(description="Send it with a correction.")


class OfferIn(Request):
    model_config = example({"ids": ["t-2"]})

    ids: list[ItemId] = Field(min_length=1, max_length=MAX_BATCH)
    relabel: bool = Field(
        False, description="Withdraw the labels that they have. Otherwise a labelled item is refused."
    )


class Offered(BaseModel):
    offered: int = Field(description="Those that are in the pool.")
    withdrawn: int = Field(description="Those that lost a label. The history keeps it.")


class ErasureIn(Request):
    model_config = example({"ids": ["t-4"]})

    ids: list[ItemId] = Field(min_length=1, max_length=MAX_BATCH)


class Erasure(BaseModel):
    erased: int = Field(description="How many of the ids the pool knew. All are barred from now on.")
