from enum import StrEnum
from typing import Annotated, Self

from pydantic import AfterValidator, BaseModel, Field, model_validator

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
    id: str | None = Field(description="Null unless the key is a stored one.")
    annotator: str | None = Field(description="The only name that it may act under, if it has one.")


class KeyIn(Request):
    model_config = example({"name": "annotator-1", "scopes": ["annotate"], "pools": ["tickets"]})

    name: PrintableName = Field(description="Who or what the key is for. The labels' history shows it.")
    scopes: list[Scope] = Field(min_length=1, max_length=len(Scope))
    pools: list[PoolName] | None = Field(
        None, min_length=1, max_length=1000, description="Null allows every pool."
    )
    annotator: PrintableName | None = Field(
        None,
        description="Ties the key to this annotator. Left out, it is `name` for a key that may annotate "
        "but not write. Null lets the key act under any name.",
    )
    same_person: bool = Field(False, description="The annotator has a key already, and is to get another.")

    @model_validator(mode="after")
    def _tied_by_default(self) -> Self:
        only_annotates = set(self.scopes) - {Scope.READ} == {Scope.ANNOTATE}
        if only_annotates and "annotator" not in self.model_fields_set:
            self.annotator = self.name
        return self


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
