"""What a caller can say about a file that the file does not say itself."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated

if TYPE_CHECKING:
    from nextpick.schemas.columns import ColumnUse


NAMED_FIELDS = ("id", "label", "text", "image", "embedding")
"""Those whose column an option can name."""


@dataclass(frozen=True)
class FileOptions:
    """The command line has a flag for each of these, with this help."""

    id_column: Annotated[str | None, "The column, field or array of ids."] = None
    id_prefix: Annotated[str | None, "Goes before every id, to keep two files apart."] = None
    label_column: Annotated[str | None, "That of labels."] = None
    image_column: Annotated[str | None, "That of images or their paths."] = None
    embedding_column: Annotated[str | None, "That of embeddings."] = None
    feature_columns: Annotated[
        str | None, "The columns that the model goes by, with commas between, or none."
    ] = None
    column_types: Annotated[
        str | None,
        "Such as zip:category,serial:ignore. Also number, boolean, date, date_dmy, date_mdy, text.",
    ] = None
    unlabelled: Annotated[str | None, 'Labels that mean "no label", with commas between, such as -1.'] = None
    delimiter: Annotated[str | None, "One character, or tab."] = None
    quote: Annotated[str | None, "One character, or none where quotation marks are ordinary text."] = None
    decimal: Annotated[str | None, "The decimal mark: . or ,"] = None
    sheet: Annotated[str | None, "The name of a workbook's sheet."] = None
    encoding: Annotated[str | None, "Such as cp1252 or utf-16. Default: UTF-8."] = None
    # It is a path, so a server must not take it from a request.
    coco_annotations: Annotated[str | None, "The annotation file that goes with COCO results."] = None


@dataclass(frozen=True)
class ReadOptions(FileOptions):
    text_column: str | None = None
    """Several, with commas between them, are joined."""
    header_row: int | None = None
    """Counted from 1, as a spreadsheet shows it. With 0 there is none, and columns are named 1, 2, ..."""
    number_rows: bool = False
    """Where a file has no ids, number its items from 0."""
    allow_extra: bool = False
    """Skip unknown NPZ arrays, and unknown fields of a snapshot's body."""
    votes: bool = False
    """Where a tool's export has several annotators' answers, repeat the item for each."""
    find_text: bool = True
    """For a new pool, a column of sentences may be taken for the text."""
    rows_once: bool = False
    """The short cells of a table's row are given only in `Batch.table`, and not as metadata too."""
    pool_columns: "tuple[ColumnUse, ...]" = ()
    """What the pool has settled. It holds for the columns that the file has and no option names."""

    def named_columns(self) -> dict[str, str]:
        """The caller's name for each field that has one."""
        names = {field: getattr(self, f"{field}_column") for field in NAMED_FIELDS}
        return {field: name for field, name in names.items() if name is not None}


DEFAULT_OPTIONS = ReadOptions()


def option(name: str) -> str:
    """An option as a message names it: once as a query parameter, once as a flag."""
    return f"the option {name} (--{name.replace('_', '-')})"
