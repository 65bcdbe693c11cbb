from collections.abc import Iterable, Sequence
from typing import Annotated, Literal, get_args

from pydantic import BaseModel, Field

from nextpick.schemas.fields import Request, at_most, example

FeatureUse = Literal["number", "category", "boolean", "date", "date_dmy", "date_mdy", "words"]
Use = Literal["id", "text", "label", FeatureUse, "shown", "unused"]
FEATURE_USES = get_args(FeatureUse)
PLAIN_USES = (*FEATURE_USES, "shown", "unused")
"""Of the columns that hold no field."""


class ColumnUse(BaseModel):
    name: str
    use: str = Field(
        description="A field such as `id`, `label` or `text`; a feature's type: `number`, `category`, "
        "`boolean`, `date` or `words`; `shown` for a column that annotators see beside the text; or `unused` "
        "for one that is only kept."
    )
    code: str | None = Field(
        None,
        description="Why: `chosen`, `by_name`, `by_content`, `other_name` (for the text), `named_later` "
        "(an id or label), `free_text`, `like_an_id`, `empty`, `one_value`, `ambiguous_date`, `new` "
        "or `kept`.",
    )
    reason: str | None = Field(None, description="Why it is unused, in words.")
    likely: Literal["text", "id", "label"] | None = Field(None, description="What else it seems to hold.")
    unlabelled: str | None = Field(None, description='Of the label: its cells that mean "no label".')
    gives_label_away: bool = Field(False, description="It is a feature, and tells the label by itself.")


class Columns(BaseModel):
    data: list[ColumnUse] = Field(description="Several columns of text are joined in this order.")


class ColumnChanges(Request):
    model_config = example({"uses": {"text": "text"}})

    uses: Annotated[dict[str, Use], at_most(20_000)] = Field(description="Other columns keep theirs.")


def text_parts(columns: Iterable[ColumnUse]) -> list[str]:
    """The columns that are joined into the text, without the other names that it had in some file."""
    return [column.name for column in columns if column.use == "text" and column.code != "other_name"]


def features(columns: Iterable[ColumnUse]) -> dict[str, str]:
    return {column.name: column.use for column in columns if column.use in FEATURE_USES}


def features_beside(columns: Sequence[ColumnUse]) -> dict[str, str]:
    """Those that are joined with the embedding of a text or an image."""
    return features(columns) if has_content(columns) else {}


def input_columns(columns: Sequence[ColumnUse]) -> list[str]:
    """What a file calls the text, or else the image."""
    parts = text_parts(columns)
    if parts == ["text"]:
        # That name is always understood.
        return [column.name for column in columns if column.use == "text"][-1:]
    return parts or [column.name for column in columns if column.use == "image"][:1]


def has_content(columns: Iterable[ColumnUse]) -> bool:
    """Whether the items are texts or images, and not the rows of a table."""
    return any(column.use in ("text", "image") for column in columns)
