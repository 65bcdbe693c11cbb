from pydantic import Field

from nextpick_server.core.fields import BatchSize, ItemId, Request, example


class SimilarIn(Request):
    model_config = example({"ids": ["t-1"], "limit": 2})

    ids: list[ItemId] = Field(min_length=1, max_length=100, description="The examples.")
    limit: BatchSize = 20
    offer: bool = Field(False, description="Also put the finds at the front of the annotators' queue.")
