from typing import Literal

from pydantic import BaseModel, Field

from nextpick.schemas.fields import Extensible


class EmbeddingProgress(BaseModel):
    state: Extensible[Literal["running", "done", "failed"]]
    model: str | None = Field(description="Null until a worker has chosen one for `auto`.")
    total: int = Field(description="The items that should have a vector. Zero until a worker has counted.")
    done: int = Field(description="With the skipped ones.")
    skipped: int = Field(description="Items whose text or image could not be used.")
    error: str | None


class SkippedItem(BaseModel):
    id: str
    cause: str
