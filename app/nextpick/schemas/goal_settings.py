"""The kinds of goal. Each is one class here, and one rule in `nextpick_engine.goals.rules`."""

from collections.abc import Mapping
from typing import Annotated, ClassVar, Literal, Self

from pydantic import ConfigDict, Field

from nextpick.schemas.fields import ClassName, Request


class GoalKind(Request):
    model_config = ConfigDict(serialize_by_alias=True)

    kind: str
    tasks: ClassVar[tuple[str, ...]] = ("classification",)
    holdout_share: ClassVar[float] = 0
    """For a pool that sets none."""
    most_unlearned: ClassVar[int | None] = None
    """Where set, every answer starts a step, and polls wait for it once an annotator has given more."""

    def renamed(self, names: Mapping[str, str]) -> Self:
        """The same goal after classes were renamed, from old name to new."""
        return self


class ModelGoal(GoalKind):
    """Label until the accuracy is shown, or more labels stop paying."""

    kind: Literal["model"]
    accuracy: float | None = Field(None, gt=0, lt=1, description="To be shown on the holdout, such as 0.9.")

    holdout_share: ClassVar[float] = 0.2
    tasks: ClassVar[tuple[str, ...]] = ("classification", "multilabel", "tokens", "regression")


class FinishGoal(GoalKind):
    """People label as few items as possible, and the model labels the rest."""

    kind: Literal["finish"]
    max_error: float = Field(
        0.05, gt=0, lt=1, description="The share of the pool that may get another label than people's."
    )
    confidence: float = Field(0.95, ge=0.5, lt=1, description="The chance that the certificate is true.")

    tasks: ClassVar[tuple[str, ...]] = ("classification", "multilabel", "tokens")


class FindGoal(GoalKind):
    """Find nearly all items of one class."""

    kind: Literal["find"]
    class_: ClassName = Field(alias="class")
    recall: float = Field(0.95, gt=0, le=1, description="The share of the class's items to find.")
    guaranteed: bool = Field(False, description="Stop only when a random sample has shown the recall.")

    most_unlearned: ClassVar[int | None] = 5

    def renamed(self, names: Mapping[str, str]) -> Self:
        return self.model_copy(update={"class_": names.get(self.class_, self.class_)})


Goal = Annotated[ModelGoal | FinishGoal | FindGoal, Field(discriminator="kind")]
