"""The answers about how labelling is going."""

from datetime import datetime
from typing import Any, Generic

from pydantic import Field

from nextpick.client.models import Answer, Notice, T


class View(Answer, Generic[T]):
    """What a worker computes. `result` is the last one, and None before the first."""

    result: T | None
    computed_at: datetime | None
    stale: bool
    job: str | None
    error: str | None
    notices: list[Notice] = Field(default_factory=list)


class Export(Answer):
    stale: bool
    """The pool has changed since the predictions were made."""
    model: str | None = None
    """What made them: `head`, `warm_start`, or such as `model 3`."""
    warnings: list[str] = Field(default_factory=list)
    """What a trainer's format could not hold."""


class Estimate(Answer):
    """With its 95% interval."""

    value: float
    low: float
    high: float


class Holdout(Answer):
    labelled: int
    waiting: int
    missed: int
    representative: bool = True


class CurvePoint(Answer):
    labels: int
    accuracy: Estimate


class ClassResult(Answer):
    name: str
    labels: int
    holdout: int
    recall: Estimate | None
    precision: Estimate | None
    confused_with: str | None


class Control(Answer):
    labels: int
    curve: list[CurvePoint]
    advantage: Estimate
    labels_saved: Estimate
    verdict: str


class Saving(Answer):
    """For the whole run, net of the holdout."""

    labels_spent: int
    labels_saved: Estimate
    measured_up_to: int
    message: str


class TopicExample(Answer):
    id: str
    text: str | None


class Topic(Answer):
    items: int
    examples: list[TopicExample]


class Stopping(Answer):
    advice: str
    reason: str
    stability: float | None
    coverage: float | None
    expected_gain: float | None


class SourceResult(Answer):
    source: str
    suggestions: int
    holdout: int
    accuracy: Estimate | None
    labelled: int
    agreement: float | None


class Report(Answer):
    model: str = "head"
    metric: str = "accuracy"
    labels: int
    holdout: Holdout
    accuracy: Estimate | None
    cross_validated: Estimate | None = None
    curve: list[CurvePoint]
    classes: list[ClassResult]
    control: Control | None
    saving: Saving | None = None
    new_topics: list[Topic] = Field(default_factory=list)
    stopping: Stopping
    sources: list[SourceResult] = Field(default_factory=list)
    warnings: list[str]


class ClassCount(Answer):
    name: str
    labelled: int
    instances: int | None = None


class MapPoint(Answer):
    id: str
    x: float
    y: float
    state: str
    label: Any
    prediction: str | None
    rank: int | None
    reason: str | None
    text: str | None


class Map(Answer):
    items: int
    points: list[MapPoint]


class Annotator(Answer):
    name: str
    labels: int
    labels_last_hour: int
    labels_last_day: int
    median_seconds: float | None
    last_label_at: datetime | None
    skipped: int
    leased: int
    compared: int
    agreement: float | None
    kappa: float | None


class Annotators(Answer):
    data: list[Annotator]
    agreement: float | None
    kappa: float | None


class Vote(Answer):
    annotator: str | None
    label: Any


class ReviewItem(Answer):
    id: str
    data: dict[str, Any] | None
    reason: str
    label: Any
    votes: list[Vote]
    suggestion: str | None
    confidence: float | None


class ReviewQueue(Answer):
    disagreements: int
    likely_mislabels: int
    items: list[ReviewItem]
