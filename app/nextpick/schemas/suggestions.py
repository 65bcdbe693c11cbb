from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, Field, model_validator

from nextpick.schemas.fields import MAX_BATCH, BatchSize, ItemId, Name, Paging, Request, example
from nextpick.schemas.labels import ClassEpoch


def error_text(text: str) -> str:
    """Cut down to what `error` may hold."""
    return " ".join("".join(c if c.isprintable() else " " for c in text[:200]).split())


class SuggestionIn(Request):
    id: ItemId
    label: Any = Field(description="In the shape of the pool's task. Null withdraws the source's suggestion.")
    confidence: float | None = Field(None, ge=0, le=1)
    error: Name | None = Field(
        None, description="With a null label: why the source gave none. It counts as a wrong answer."
    )

    @model_validator(mode="after")
    def _label_or_error(self) -> Self:
        if self.label is not None and self.error is not None:
            raise ValueError("has both a label and an error")
        return self


class StoredSuggestion(BaseModel):
    id: str
    label: Any
    confidence: float | None
    error: str | None = Field(description="Why `label` is null, such as a refusal or an invented class.")


class SourceQuery(Request):
    source: Annotated[Name, Field(description="The model or rule that made them.", examples=["rules"])]


class SuggestionsQuery(SourceQuery, Paging):
    pass


class AskIn(SourceQuery):
    model_config = example({"source": "rules", "limit": 2})

    limit: BatchSize = 100
    strategy: Literal["auto", "random"] = Field(
        "auto", description="`auto` puts first the items whose answers would teach the pool's model most."
    )


class SuggestionsIn(SourceQuery):
    model_config = example(
        {"source": "rules", "suggestions": [{"id": "t-2", "label": "shipping", "confidence": 0.9}]}
    )

    suggestions: list[SuggestionIn] = Field(max_length=MAX_BATCH, fail_fast=True)
    class_epoch: ClassEpoch | None = Field(None, description="As for labels.")


class SuggestionsAccepted(BaseModel):
    recorded: int = Field(description="Added, replaced or withdrawn.")
    unchanged: int
    errors: int = Field(description="Those of the request that are stored as the source's errors.")
