from typing import Any

from pydantic import BaseModel, Field

from nextpick.schemas.fields import MAX_BATCH, IdText, ItemId, Paging, Request, example


class ItemsQuery(Paging):
    id: list[IdText] = Field(default_factory=list, max_length=200, description="Only these items.")
    with_data: bool = Field(True, description="False leaves `data` null, which may hold whole images.")


class Item(BaseModel):
    id: str
    in_pool: bool = Field(description="False once a `replace` snapshot has left it out.")
    data: dict[str, Any] | None
    metadata: dict[str, Any] | None
    label: Any
    retired: bool = Field(description="Skipped too often to be offered again.")


class ErasureIn(Request):
    model_config = example({"ids": ["t-4"]})

    ids: list[ItemId] = Field(min_length=1, max_length=MAX_BATCH)


class Erasure(BaseModel):
    erased: int = Field(description="How many of the ids the pool knew. All are barred from now on.")
