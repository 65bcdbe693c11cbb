from typing import Self

from pydantic import Field, model_validator

from nextpick.schemas.fields import BatchSize, ItemId, Request, Words, example


class SimilarIn(Request):
    model_config = example({"ids": ["t-1"], "limit": 2})

    ids: list[ItemId] = Field(default_factory=list, max_length=100, description="Items as examples.")
    texts: list[Words] = Field(
        default_factory=list, max_length=100, description="Examples in your own words, in a pool of texts."
    )
    limit: BatchSize = 20
    offer: bool = Field(False, description="Also put the finds at the front of the annotators' queue.")

    @model_validator(mode="after")
    def _has_example(self) -> Self:
        if not self.ids and not self.texts:
            raise ValueError("needs at least one example, in `ids` or `texts`")
        return self
