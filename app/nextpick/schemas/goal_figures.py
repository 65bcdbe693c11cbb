"""Where a goal stands, as a worker finds it and the API shows it."""

from typing import Literal

from pydantic import BaseModel, Field

from nextpick.schemas.fields import Extensible
from nextpick.schemas.reports import Baseline, ClassResult, CurvePoint, Estimate, Metric, StopCode

Reference = Literal["experts", "team", "first_answers"]


class ModelFigures(BaseModel):
    metric: Extensible[Metric] = "accuracy"
    training_labels: int
    holdout_labels: int = Field(description="Those on which the accuracy was measured.")
    accuracy: Estimate | None = Field(
        description="Null until the holdout has 20 labels and there is a model."
    )
    baseline: Baseline | None = None
    weakest_classes: list[ClassResult] = Field(default_factory=list, description="As in the report.")
    curve: list[CurvePoint]
    code: Extensible[StopCode] | None = Field(
        None, description="Why it goes on or has ended, as in the report."
    )
    expected_gain: float | None = Field(description="In accuracy, from the next 100 labels.")
    stopped_by: Extensible[Literal["accuracy", "plateau", "no_items"]] | None = Field(
        description="The accuracy was shown, more labels stopped paying, or no item was left."
    )
    model: int | None = Field(None, description="The stored version that the figures are about.")


class AuditFigures(BaseModel):
    number: int = Field(description="Counts the pool's audits, which share the risk.")
    risk: float = Field(description="This one's share of 1 − confidence.")
    items: int = Field(description="That it draws from: all with no settled label when it began.")
    labelled: int = Field(description="Draws answered so far, without a gap.")
    wrong: int = Field(description="Those of them whose label was wrong, or that were skipped.")


class Certificate(BaseModel):
    """With this confidence, at most `allowed_errors` of the exported labels differ from the reference."""

    max_error: float
    confidence: float
    items: int
    allowed_errors: int
    machine_labels: int
    reference: Extensible[Reference] = Field(
        "first_answers",
        description="The pool's experts, or else the team after second opinions. A certificate from before "
        "release 0.3.0 takes people's first answers as right.",
    )
    audit: int | None = Field(description="Its number. Null if people settled every label.")
    model: int | None = Field(
        None, description="The version of the learner behind the machine labels, if any."
    )


class FinishFigures(BaseModel):
    allowed_errors: int
    expected_errors: int | None = Field(
        description="An estimate, with no guarantee, of the wrong labels if the work ended now."
    )
    skipped: int = Field(description="Items that people skipped. They get no machine label.")
    without_vector: int = Field(
        description="Unlabelled items with no vector or suggestion. People label them."
    )
    audit: AuditFigures | None
    certificate: Certificate | None


class Left(BaseModel):
    """How many items of the class are still unread."""

    value: int = Field(description="An estimate from the way in which finds have become rarer.")
    low: int
    high: int = Field(description="The most that the stopping rule cannot rule out.")


class RecallPoint(BaseModel):
    read: int
    found: int


class FindFigures(BaseModel):
    found: int
    read: int
    unread: int
    skipped: int
    left: Left | None = Field(description="Null while it is too early to say.")
    recall_at_least: float | None = Field(description="found / (found + left.high).")
    curve: list[RecallPoint]
    sampled: int = Field(description="The size of the random sample so far, with `guaranteed`.")
    stopped_by: Extensible[Literal["heuristic", "guaranteed", "no_items"]] | None = Field(
        description="Finds became rare, a random sample showed the recall, or no item was left."
    )


class Verdict(BaseModel):
    """Of the fields for each kind of goal, only the goal's own is set."""

    state: Extensible[Literal["working", "reached", "stopped"]] = Field(
        "working", description="`stopped` is an end short of the goal's target."
    )
    phase: str = Field(
        description="Such as waiting, training, measuring, searching, auditing, reviewing or done."
    )
    message: str
    labels_left: int | None = Field(
        None, description="About how many more items people will have to label. Null if it is too early."
    )
    model: ModelFigures | None = None
    finish: FinishFigures | None = None
    find: FindFigures | None = None
