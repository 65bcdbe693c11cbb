from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field

from nextpick.schemas.columns import ColumnUse
from nextpick.schemas.fields import ItemId, Name, Request, example
from nextpick.schemas.notices import Notice
from nextpick.schemas.pool_settings import Classes

Mode = Literal["merge", "replace"]
Changed = Literal["refuse", "keep_labels", "relabel"]
Vector = list[float]

MAX_PARTS = 100_000

COLUMN_TYPES = ("number", "category", "boolean", "date", "date_dmy", "date_mdy", "text", "shown", "ignore")


class PredictedBox(Request):
    x: float
    y: float
    width: float
    height: float
    probabilities: Vector
    embedding: Vector | None = None


class SnapshotItem(Request):
    """Describes an item for OpenAPI. `nextpick.formats` checks it, as it does for every other format."""

    id: ItemId
    embedding: Vector | None = None
    probabilities: Vector | None = None
    label: Any = Field(None, description="Fills only an item that never had a label.")
    data: dict[str, Any] | None = Field(None, description="What an annotator sees: `text`, `image`, …")
    metadata: dict[str, Any] | None = None
    text: str | None = Field(None, description="Short for `data.text`.")
    image: str | None = Field(None, description="Short for `data.image`.")
    score: float | None = None
    cost: float | None = None
    spread: float | None = None
    boxes: list[PredictedBox] | None = None
    token_probabilities: list[Vector] | None = None
    cell_probabilities: list[list[Vector]] | None = None
    cell_embeddings: list[list[Vector]] | None = None


class SnapshotHead(Request):
    items: Annotated[Any, Field(description="Checked in slices.")]
    classes: Classes | None = Field(
        None, description="The probability columns. Defaults to the pool's classes."
    )
    embedding_space: Name | None = Field(None, description="A new name must cover every item.")


class SnapshotIn(SnapshotHead):
    model_config = example(
        {
            "items": [
                {"id": "t-1", "data": {"text": "I was charged twice this month"}},
                {"id": "t-2", "data": {"text": "My parcel has not arrived"}},
                {"id": "t-3", "data": {"text": "I forgot my password"}, "label": "account"},
                {"id": "t-4", "data": {"text": "The site is down"}},
            ]
        }
    )

    items: list[SnapshotItem]


class FileOptions(Request):
    """How to read a file that leaves something open."""

    id_column: Name | None = None
    id_prefix: Name | None = Field(None, description="Goes before every id, to keep two files apart.")
    label_column: Name | None = None
    text_column: Name | None = None
    image_column: Name | None = None
    embedding_column: Name | None = None
    feature_columns: str | None = Field(
        None, max_length=20_000, description="Names with commas between, or `none`."
    )
    delimiter: Name | None = Field(None, description="One character, or `tab`.")
    quote: Name | None = Field(None, description="One character, or `none`.")
    decimal: Literal[".", ","] | None = None
    header_row: int | None = Field(None, ge=0, le=10**6, description="Counted from 1.")
    encoding: Name | None = None
    sheet: Name | None = None
    column_types: str | None = Field(
        None,
        max_length=20_000,
        description=f"Such as `zip:category,serial:ignore`. The types are {', '.join(COLUMN_TYPES)}.",
    )
    unlabelled: str | None = Field(
        None, max_length=2000, description='Labels that mean "no label", with commas between, such as `-1`.'
    )
    number_rows: bool = Field(
        False,
        description="Where the file has no ids, its rows are the items 0, 1, … By default the service makes "
        "ids, and recognises rows that it has.",
    )


class SnapshotQuery(FileOptions):
    mode: Mode = Field("merge", description="`replace` also takes the items that it lacks out of the pool.")
    changed: Changed = Field(
        "refuse",
        description="What to do where a labelled or held item comes back as something else: an unrelated "
        "text, another image, or other values in most feature columns. `refuse` gives 409 `item_changed`. "
        "With `relabel` its labels end, and it is offered again.",
    )
    correct_labels: bool = Field(False, description="The file's labels replace those that differ.")
    check_unlabelled: bool = Field(False, description="`refuse` holds for items without a label too.")
    embedding_space: Name | None = None
    classes: Classes | None = Field(
        None, description="The probability columns, if the body does not name them."
    )
    filename: str | None = Field(
        None, max_length=1000, description="Tells the format of an `application/octet-stream` body."
    )
    format: Name | None = Field(None, description="Where neither Content-Type nor `filename` tells it.")
    dry_run: bool = Field(False, description="Check everything and answer as usual, but change nothing.")


class ColumnsQuery(Request):
    unlabelled: str | None = Field(None, max_length=2000, description="For a column that becomes the label.")
    correct_labels: bool = Field(False, description="That column's labels replace those that differ.")
    dry_run: bool = Field(False, description="Check everything and answer as usual, but change nothing.")


class Snapshot(BaseModel):
    version: int
    items: int = Field(description="In the snapshot.")
    added: int = Field(description="New to the pool, or back in it.")
    updated: int
    removed: int
    erased: int = Field(description="Left out, because they were erased earlier.")
    relabelled: int = Field(0, description="Replaced by something else, so that their labels ended.")
    labels_applied: int
    labels_ignored: int = Field(description="Left alone, because their items have had a label before.")
    labels_differing: int = Field(
        0, description="Those of `labels_ignored` that `correct_labels` would apply."
    )
    warnings: list[str]
    notices: list[Notice] = Field(default_factory=list, description="The warnings again, each with a code.")
    columns: list[ColumnUse] = Field(default_factory=list, description="How a table's columns were read.")


class ImageIn(Request):
    model_config = example(
        {"image": "data:image/gif;base64,R0lGODlhAQABAIAAAAAAAP///ywAAAAAAQABAAACAUwAOw=="}
    )

    image: str = Field(description="A `data:` URI.")


class ImageData(BaseModel):
    image: str = Field(description="A `data:` URI.")
    image_width: int | None = Field(None, description="Of the original, if this may be smaller.")
    image_height: int | None = None


class Upload(BaseModel):
    id: str


class Part(BaseModel):
    number: int
    size: int


class PartQuery(Request):
    continues: bool = Field(False, description="The body is the next bytes of the file in the part before.")


class CommitIn(Request):
    model_config = example({"parts": 1})

    parts: int = Field(ge=1, le=MAX_PARTS, description="How many were sent, numbered from 1.")
