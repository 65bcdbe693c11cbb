"""A lead takes back all the labels of one annotator or one import."""

from typing import Self

from pydantic import BaseModel, Field, model_validator

from nextpick.schemas.fields import Name, Request, Time, example


class WithdrawalIn(Request):
    model_config = example({"annotator": "annotator-1"})

    annotator: Name | None = None
    snapshot: int | None = Field(None, ge=0, lt=2**53, description="The version of an upload with labels.")

    @model_validator(mode="after")
    def _names_one(self) -> Self:
        if (self.annotator is None) == (self.snapshot is None):
            raise ValueError("give either annotator or snapshot")
        return self


class Withdrawal(BaseModel):
    number: int
    annotator: str | None
    snapshot: int | None
    labels: int = Field(description="How many it withdrew.")
    created_at: Time
    undone_at: Time | None


class Restored(BaseModel):
    restored: int = Field(description="Labels that stand again. One that has been replaced since does not.")


class Import(BaseModel):
    snapshot: int = Field(description="The version of the upload. 0 stands for all before release 0.3.0.")
    labels: int = Field(description="Those of its labels that stand.")


class Withdrawals(BaseModel):
    data: list[Withdrawal]
    next_cursor: None = None
    imports: list[Import] = Field(description="The uploads whose labels could be withdrawn.")
