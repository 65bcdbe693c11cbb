from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field

from nextpick.schemas.fields import Extensible, ItemId, Request, Time, example
from nextpick.schemas.reports import Metric

MOST_ITEMS = 1000

Version = Annotated[int, Field(ge=1, lt=2**31)]


class ModelIn(Request):
    """The learner chooses its method by cross-validation."""

    model_config = example({})

    tune: bool = Field(
        False,
        description="Also try fine-tuning the text encoder. It is kept only if unseen labels favour it.",
    )


class Threshold(BaseModel):
    min_confidence: float
    max_error: float = Field(description="Among the answers that reach it: the holdout's upper bound.")
    answered: float = Field(description="The share of the holdout that reaches it.")


class ModelEmbedder(BaseModel):
    model: str
    revision: str | None
    field: str = Field(description="What it reads of an item's `data`: `text` or `image`.")


class Model(BaseModel):
    version: int
    live: bool = Field(False, description="It answers where no version is named.")
    promoted: bool = Field(False, description="It was made live by hand, and stays until it is released.")
    waiting: str | None = Field(None, description="Why it has not taken over from the live version.")
    expires_at: Time | None = Field(
        None,
        description="It has seen an item that was erased. It goes by then, or when its successor is ready.",
    )
    task: str
    classes: list[str]
    labels: int = Field(description="How many it was trained on. The holdout's are never among them.")
    suggestions: int = Field(0, description="How many it learned from as well.")
    metric: Extensible[Metric | Literal["micro_f1"]] = Field("accuracy", description="What `accuracy` is.")
    accuracy: float | None = Field(description="Null with few labels.")
    accuracy_interval: list[float] | None = Field(description="Low and high, at 95%, on a holdout.")
    holdout_labels: int | None = Field(
        None, description="That it was scored on. All versions are scored on the same items."
    )
    root_mean_squared_error: float | None = Field(description="For regression.")
    measured_by: Extensible[Literal["holdout", "cross_validation"]] | None = Field(
        description="Only a holdout measures the whole pool. The labels that a strategy picks are harder."
    )
    method: str = Field(description="What the learner chose.")
    tuned: bool = Field(False, description="Its text encoder was fine-tuned on the labels.")
    thresholds: list[Threshold] = Field([], description="What `predict` chooses from to keep an error rate.")
    dimension: int
    embedder: ModelEmbedder | None = Field(description="Null unless the service embedded the items.")
    columns: list[str] | None = Field(
        None, description="What it reads of a table's row. Null for other pools."
    )
    embedding_space: str | None
    stale: bool = Field(description="The pool's items, labels or settings have changed since.")
    created_at: Time


class ModelQuery(Request):
    model: Version | None = Field(None, description="Its version. By default the live one.")


class PredictItem(Request):
    id: ItemId
    embedding: list[Annotated[float, Field(strict=True, ge=-3e38, le=3e38)]] | None = Field(
        None, fail_fast=True, description="Used in place of `data`, except by a tuned model."
    )
    data: dict[str, Any] | None = Field(None, description="With `text`, `image`, or the columns of a table.")
    text: str | None = Field(None, description="Short for `data.text`.")
    image: str | None = Field(None, description="Short for `data.image`.")
    metadata: dict[str, Any] | None = Field(None, description="Only kept, with an item that joins the pool.")


class PredictIn(ModelQuery):
    model_config = example({"items": [{"id": "t-5", "text": "Where can I download my invoice?"}]})

    items: list[PredictItem] = Field(max_length=MOST_ITEMS, fail_fast=True)
    max_error: float | None = Field(
        None,
        gt=0,
        lt=1,
        description="The error rate to keep among the answers. The model abstains on the rest.",
    )
    collect: bool = Field(
        False, description="The items that it abstains on join the pool. This needs the `write` scope."
    )


class Prediction(BaseModel):
    id: str
    label: Any = Field(
        description="A class, a list of classes or spans, or a number, as the pool's labels are. "
        "Null where the model abstains."
    )
    confidence: float | None = Field(description="The probability that it is right. Null for regression.")


class Predictions(BaseModel):
    model: int
    data: list[Prediction]
    min_confidence: float | None = Field(None, description="With `max_error`: below it, the model abstains.")
    collected: int = Field(0, description="Items that joined the pool. Those that it had already do not.")
    warnings: list[str] = []
