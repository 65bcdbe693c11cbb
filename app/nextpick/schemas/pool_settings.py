"""The settings of a pool."""

from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import AfterValidator, Field

from nextpick.schemas.fields import (
    MAX_CLASSES,
    BatchSize,
    ClassName,
    Extensible,
    Name,
    Request,
    Words,
    at_most,
)
from nextpick.schemas.filters import Filter
from nextpick.schemas.goal_settings import Goal
from nextpick.tasks import TASK_SPECS

if TYPE_CHECKING:
    TaskName = str
else:
    TaskName = Literal[*TASK_SPECS]
QueueName = Annotated[str, Field(pattern=r"^[a-z0-9][a-z0-9-]{0,31}$")]
Seed = Annotated[int, Field(ge=0, lt=2**53)]


def _distinct(names: list[str]) -> list[str]:
    seen = set()
    for name in names:
        if name in seen:
            raise ValueError(f"names {name!r} twice")
        seen.add(name)
    return names


Classes = Annotated[list[ClassName], Field(max_length=MAX_CLASSES), AfterValidator(_distinct)]
Descriptions = Annotated[dict[ClassName, Words], Field(max_length=MAX_CLASSES), at_most(MAX_CLASSES)]


class PlainSettings(Request):
    """Those that a request and an answer give in one type."""

    task: Extensible[TaskName] = "classification"
    strategy: Name = "auto"
    params: dict[str, Any] = Field(default_factory=dict, description="The strategy's parameters.")
    batch_size: BatchSize = 100
    auto_select: bool = Field(True, description="Start jobs so that the ranking stays full and fresh.")
    lease_seconds: float = Field(600, gt=0, le=30 * 86_400)
    max_skips: int = Field(3, ge=1, le=100, description="An item retires once so many annotators skip it.")
    labels_per_item: int = Field(1, ge=1, le=20, description="How many annotators label each item.")
    experts: Annotated[list[Name], Field(max_length=1000), AfterValidator(_distinct)] = Field(
        default_factory=list,
        description="Annotators whose answer settles an item. Only they are asked in audits and the holdout.",
    )
    open_classes: bool = Field(
        True,
        description="A label may name a new class. Declaring `classes` turns this off unless it is given.",
    )
    class_descriptions: Descriptions = Field(
        default_factory=dict,
        description="What each class means, in words. In a pool of texts they predict before any label.",
    )
    guidelines: str = Field(
        "", max_length=20_000, description="How to label, for annotators and for a language model's prompt."
    )
    probability_source: Extensible[Literal["auto", "caller", "head"]] = Field(
        "auto", description="`auto` takes the caller's while they are complete and fresh, else the head's."
    )
    stale_share: float = Field(
        0.5, ge=0, le=1000, description="Probabilities go stale once the labels have grown by this share."
    )
    embedder: Name | None = Field(
        "auto",
        description="The model that embeds `data.text` or `data.image`: its name or folder, `auto`, or null.",
    )
    pretrained_model: Name | None = Field(
        None,
        description="For spans a named-entity model that the head starts from, and for boxes a detector that "
        "takes its place: a name on Hugging Face or a folder, which NEXTPICK_EMBEDDERS must allow.",
    )
    box_unit: Extensible[Literal["pixels", "fraction", "percent"]] | None = Field(
        None,
        description="Of a detection pool's boxes. With one, a label's box must lie inside its image. Pixels "
        "are the original's: `data.image_width` and `data.image_height`, or else the stored image's.",
    )
    queue: QueueName = Field("default", description="Which workers run the pool's jobs.")
    holdout_share: float = Field(
        0, ge=0, le=0.5, description="The share of the queue that is random and only ever used for testing."
    )
    control_share: float = Field(
        0, ge=0, le=0.4, description="The share of the queue that is random, to measure labels saved against."
    )
    seed: Seed = Field(0, description="Decides which items the holdout and the control draw.")


class PoolSettings(PlainSettings):
    filter: Filter | None = Field(None, description="Limits the jobs that give no filter of their own.")
    goal: Goal | None = Field(None, description="What the queue works towards. It ends once that is reached.")

    @property
    def holdout_in_effect(self) -> float:
        """A goal may need a holdout where the pool sets none."""
        return self.holdout_share or (self.goal.holdout_share if self.goal else 0)
