from typing import Annotated

from pydantic import BaseModel, Field

from nextpick.schemas.fields import MAX_BATCH, ClassName, ItemId, Request, Token, example
from nextpick.schemas.views import ViewQuery

MOST_GROUPS = 1000
SOURCE = "groups"
"""Of the suggestions that naming a group makes."""

GroupNumber = Annotated[int, Field(ge=0, lt=2**15, examples=[0])]
Grouping = Annotated[
    Token | None,
    Field(
        description="That of the result that you saw. If the pool has been grouped again, this is refused."
    ),
]


class GroupsQuery(ViewQuery):
    count: int | None = Field(
        None,
        ge=1,
        le=MOST_GROUPS,
        description="By default as many as were last asked for. At first 100, or fewer in a small pool.",
    )


class Group(BaseModel):
    group: int
    size: int
    words: list[str] = Field(description="Those that tell it from the others, the most telling first.")
    examples: list[str] = Field(description="Ids, the most typical first.")
    name: str | None = Field(description="The class that naming it has suggested for its items.")


class Groups(BaseModel):
    grouping: str = Field(description="Stays the same as long as the groups' numbers keep their meaning.")
    items: int = Field(description="Those with a vector. Each is in one group.")
    groups: list[Group]


class GroupName(Request):
    model_config = example({"name": "billing"})

    name: ClassName | None = Field(
        description="A class, which is added if it is new. Null takes a name back."
    )
    leave_out: list[ItemId] = Field(
        default_factory=list, max_length=MAX_BATCH, description="Items that do not belong."
    )
    grouping: Grouping = None


class GroupNamed(BaseModel):
    name: str | None = Field(description="As the pool spells it.")
    suggested: int = Field(description="Items that now have it as a suggestion.")


class GroupSplit(Request):
    model_config = example({})

    grouping: Grouping = None
