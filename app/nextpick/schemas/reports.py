from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from nextpick.schemas.fields import Extensible


class Estimate(BaseModel):
    """With its 95% interval."""

    value: float
    low: float
    high: float

    def text(self, metric: str = "accuracy") -> str:
        return "{} ({} to {})".format(*(score_text(metric, one) for one in (self.value, self.low, self.high)))


Metric = Literal["accuracy", "span_f1", "r_squared"]
"""`accuracy` is the share of items whose whole label is right."""

METRIC_NAMES = {"accuracy": "accuracy", "span_f1": "span F1", "r_squared": "R²"}


def score_text(metric: str, value: float) -> str:
    return f"{value:.3f}" if metric == "r_squared" else f"{value:.1%}"


StopCode = Literal[
    "no_model",
    "few_labels",
    "no_holdout",
    "small_holdout",
    "baseline",
    "class_missed",
    "improving",
    "work_due",
    "accuracy",
    "plateau",
    "no_items",
]


class Baseline(BaseModel):
    """The score of always giving the commonest label, or for numbers their mean."""

    label: Any
    accuracy: float


class Holdout(BaseModel):
    labelled: int = Field(description="The items that the accuracy is measured on. Copies count once.")
    waiting: int = Field(description="Items that its draws have passed and that have no label yet.")
    missed: int = Field(description="Those that were skipped.")
    representative: bool = Field(
        True, description="False while over 15% of the pool has no sample. The interval allows for that part."
    )


class CurvePoint(BaseModel):
    labels: int = Field(description="How many the model was trained on. The holdout's are not among them.")
    accuracy: Estimate


class ClassResult(BaseModel):
    name: str
    labels: int = Field(description="Trained on.")
    holdout: int
    recall: Estimate | None = Field(description="Null if the holdout has no item of the class.")
    precision: Estimate | None = Field(description="Null if the model gave the class to no holdout item.")
    confused_with: str | None = Field(description="What the model most often takes it for.")


class Control(BaseModel):
    """Random labels against the queue's, at the number of labels that the control has."""

    labels: int
    curve: list[CurvePoint] = Field(description="At label counts that the main curve has too.")
    advantage: Estimate = Field(description="The queue's accuracy minus the control's, at `labels`.")
    labels_saved: Estimate = Field(
        description="How many fewer labels the queue needed to be as accurate as the control is now."
    )
    verdict: Extensible[Literal["better", "worse", "unclear"]] = Field(
        description="The queue, against random labels."
    )


class Saving(BaseModel):
    """For the whole run."""

    labels_spent: int = Field(description="Those trained on, and the holdout's.")
    labels_saved: Estimate = Field(description="Random labels for the same accuracy, less `labels_spent`.")
    measured_up_to: int = Field(description="The labels of the control. Beyond them it is a projection.")
    message: str


class Example(BaseModel):
    id: str
    text: str | None = Field(description="The start of the item's text.")


class Topic(BaseModel):
    """Newly uploaded items that are like each other, and unlike all that the pool had."""

    items: int = Field(description="How many stood out. The topic may have more.")
    examples: list[Example] = Field(description="The most typical first.")


class Stopping(BaseModel):
    advice: Extensible[Literal["too_early", "continue", "stop"]]
    code: Extensible[StopCode] = Field(description="The reason, for programs.")
    reason: str
    stability: float | None = Field(
        description="The share of the holdout's predictions that are as at the curve's point before."
    )
    coverage: float | None = Field(
        description="The share of the pool that has a labelled item among its near neighbours."
    )
    expected_gain: float | None = Field(description="In accuracy, from the next 100 labels.")


class SourceResult(BaseModel):
    """A source of suggestions against people's labels."""

    source: str
    suggestions: int
    errors: int = Field(0, description="Those that were no class, such as refusals. They count as wrong.")
    holdout: int = Field(description="Those on labelled holdout items, where nobody saw them.")
    sampled: int = Field(0, description="Those on labelled items of any random sample, an audit included.")
    accuracy: Estimate | None = Field(
        description="Over the items that it answered. Null until a random sample has five of them."
    )
    labelled: int = Field(description="Those on any labelled item.")
    agreement: float | None = Field(
        description="On those. It is no accuracy: doubtful ones are offered first, and people see them."
    )


class SourceComparison(BaseModel):
    """Two sources, on the items that both answered."""

    source: str = Field(description="The one that is ahead.")
    other: str
    items: int
    advantage: Estimate = Field(description="The accuracy of `source` minus that of `other`.")
    verdict: Extensible[Literal["better", "unclear"]]


class ClassShare(BaseModel):
    model_config = ConfigDict(serialize_by_alias=True, validate_by_name=True)

    class_: str = Field(alias="class")
    share: Estimate = Field(description="Of the whole pool, labelled or not.")


class Report(BaseModel):
    model: int | None = Field(None, description="The stored version that the figures are about.")
    metric: Extensible[Metric] = Field("accuracy", description="What each `accuracy` here is.")
    labels: int = Field(description="Those that the model was trained on.")
    holdout: Holdout
    accuracy: Estimate | None = Field(description="Null until the holdout has 20 labels.")
    cross_validated: Estimate | None = Field(
        None, description="For spans, where `accuracy` is null. It is about the labelled texts, not the pool."
    )
    baseline: Baseline | None = None
    weakest_classes: list[ClassResult] = Field(default_factory=list, description="By recall, at most three.")
    curve: list[CurvePoint]
    classes: list[ClassResult]
    control: Control | None = Field(description="Null without a control: no saving is claimed then.")
    saving: Saving | None = Field(None, description="Null without a control.")
    new_topics: list[Topic] = Field(default_factory=list, description="From the last three uploads.")
    stopping: Stopping
    sources: list[SourceResult] = Field(default_factory=list)
    comparisons: list[SourceComparison] = Field(default_factory=list, description="Of pairs of sources.")
    class_shares: list[ClassShare] = Field(default_factory=list, description="Empty without a random sample.")
    warnings: list[str]


class ClassCount(BaseModel):
    name: str
    labelled: int = Field(description="Items whose label names the class.")
    instances: int = Field(description="Its boxes, spans or regions. For other tasks, as `labelled`.")
