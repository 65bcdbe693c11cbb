from typing import Any, Literal

from pydantic import BaseModel, Field

from nextpick.schemas.fields import Extensible


class MapPoint(BaseModel):
    id: str
    x: float = Field(description="From 0 to 1, like `y`. Only nearness has a meaning.")
    y: float
    state: Extensible[Literal["labelled", "picked", "unlabelled"]] = Field(
        description="`picked` is in the live ranking."
    )
    label: Any
    prediction: str | None = Field(description="The live model's, if unlabelled and outside the holdout.")
    rank: int | None
    reason: str | None = Field(description="Why it was picked.")
    text: str | None = Field(description="The start of the item's text.")


class Map(BaseModel):
    items: int = Field(description="How many the points are a sample of.")
    points: list[MapPoint] = Field(description="Labelled and picked items have more than their share.")
