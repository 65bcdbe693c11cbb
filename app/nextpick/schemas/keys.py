from enum import StrEnum
from typing import Annotated

from pydantic import AfterValidator, BaseModel, Field

from nextpick.schemas.fields import Name, PoolName, Request, Time, example


class Scope(StrEnum):
    READ = "read"
    ANNOTATE = "annotate"
    WRITE = "write"
    ADMIN = "admin"


def _printable(name: str) -> str:
    if not name.isprintable():
        raise ValueError("must have only printable characters")
    return name


PrintableName = Annotated[Name, AfterValidator(_printable)]


class Key(BaseModel):
    name: str | None = Field(description="Null while the service has no keys.")
    scopes: list[Scope] = Field(description="With those that they include.")
    pools: list[str] | None = Field(description="Null allows every pool.")
    id: str | None = Field(None, description="Left out unless the key is a stored one.")
    annotator: str | None = Field(None, description="The only name that it may act under, if it has one.")


class KeyIn(Request):
    model_config = example(
        {"name": "annotator-1", "scopes": ["annotate"], "pools": ["tickets"], "annotator": "annotator-1"}
    )

    name: PrintableName = Field(description="Who or what the key is for. The labels' history shows it.")
    scopes: list[Scope] = Field(min_length=1, max_length=len(Scope))
    pools: list[PoolName] | None = Field(
        None, min_length=1, max_length=1000, description="Null allows every pool."
    )
    annotator: PrintableName | None = Field(None, description="Ties the key to this annotator.")


class StoredKey(BaseModel):
    id: str
    name: str
    scopes: list[Scope] = Field(description="As they were given.")
    pools: list[str] | None
    annotator: str | None
    created_at: Time
    revoked_at: Time | None


class NewKey(StoredKey):
    secret: str = Field(description="The key itself. It is shown this once.")
