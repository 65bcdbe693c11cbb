from typing import Annotated

from pydantic import BaseModel, Field

from nextpick.schemas.embedding import EmbeddingProgress
from nextpick.schemas.fields import (
    MAX_CLASSES,
    ClassName,
    JsonObject,
    Request,
    Time,
    at_most,
    example,
)
from nextpick.schemas.notices import Notice
from nextpick.schemas.pool_settings import Classes, PlainSettings, PoolSettings


class PoolIn(PoolSettings):
    """A field left out keeps its value, or takes its default in a new pool."""

    model_config = example({"classes": ["billing", "shipping", "account", "outage"], "batch_size": 50})

    classes: Classes | None = None


class Counts(BaseModel):
    items: int = Field(description="In the pool now.")
    labelled: int = Field(description="Items with a label, also those that have left the pool.")
    leased: int
    remaining: int = Field(description="In the pool and still short of people's labels.")
    machine_labelled: int = Field(description="Those of `remaining` that have a machine label.")


class LiveRanking(BaseModel):
    job: str
    strategy: str
    round: int
    published_at: Time
    depth: int = Field(description="Ranked items that nobody holds or has skipped.")
    stale: bool


class EmbeddingSpace(BaseModel):
    name: str | None
    dimension: int


class Pool(PlainSettings):
    name: str
    classes: list[str]
    filter: JsonObject | None
    goal: JsonObject | None
    version: int = Field(description="Of the latest snapshot.")
    counts: Counts
    embedding_space: EmbeddingSpace | None
    embedding: EmbeddingProgress | None = Field(description="Null unless the built-in embedder is in use.")
    ranking: LiveRanking | None
    notices: list[Notice] = Field(default_factory=list, description="What keeps the pool from working.")
    created_at: Time


class ClassChanges(Request):
    model_config = example({"add": ["refund"], "rename": {"outage": "downtime"}})

    add: Classes = Field(default_factory=list)
    remove: Classes = Field(default_factory=list, description="By their old names. No label may use them.")
    descriptions: Annotated[dict[ClassName, Annotated[str, Field(max_length=2000)]], at_most(MAX_CLASSES)] = (
        Field(default_factory=dict, description="By the new names. An empty text deletes the description.")
    )
    rename: Annotated[dict[ClassName, ClassName], Field(max_length=MAX_CLASSES), at_most(MAX_CLASSES)] = (
        Field(
            default_factory=dict,
            description="Old name to new. Classes that end up with one name are merged.",
        )
    )
