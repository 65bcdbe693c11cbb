from typing import Annotated, Any

from pydantic import BaseModel, Field

from nextpick.schemas.fields import MAX_BATCH, ItemId, Name, Request, example


class SuggestionIn(Request):
    id: ItemId
    label: Any = Field(description="In the shape of the pool's task. Null withdraws the source's suggestion.")
    confidence: float | None = Field(None, ge=0, le=1)


class SourceQuery(Request):
    source: Annotated[Name, Field(description="The model or rule that made them.", examples=["rules"])]


class SuggestionsIn(SourceQuery):
    model_config = example(
        {"source": "rules", "suggestions": [{"id": "t-2", "label": "shipping", "confidence": 0.9}]}
    )

    suggestions: list[SuggestionIn] = Field(max_length=MAX_BATCH, fail_fast=True)


class SuggestionsAccepted(BaseModel):
    recorded: int = Field(description="Added, replaced or withdrawn.")
    unchanged: int
