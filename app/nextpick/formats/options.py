"""What a caller can say about a file that the file does not say itself."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from nextpick.schemas.columns import ColumnUse


@dataclass(frozen=True)
class ReadOptions:
    id_column: str | None = None
    """Like the next three, it names a table's column, a JSON field or an NPZ array."""
    label_column: str | None = None
    text_column: str | None = None
    """Several, with commas between them, are joined."""
    embedding_column: str | None = None
    feature_columns: str | None = None
    """Names with commas between them, or `none`."""
    delimiter: str | None = None
    """One character, or `tab`."""
    quote: str | None = None
    """One character, or `none` where quotation marks are ordinary text."""
    decimal: str | None = None
    """`.` or `,`."""
    header_row: int | None = None
    """Counted from 1, as a spreadsheet shows it. With 0 there is none, and columns are named 1, 2, ..."""
    sheet: str | None = None
    encoding: str | None = None
    coco_annotations: str | None = None
    """The path of a COCO annotation file. A server must not take this from a request."""
    number_rows: bool = False
    """Where a file has no ids, number its items from 0."""
    allow_extra: bool = False
    """Skip unknown NPZ arrays, and unknown fields of a snapshot's body."""
    column_types: str | None = None
    """Such as `zip:category,serial:ignore`."""
    unlabelled: str | None = None
    """Labels that mean "no label", with commas between them."""
    id_prefix: str | None = None
    """Goes before every id, to keep the items of two files apart."""
    image_column: str | None = None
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
        names = {
            "id": self.id_column,
            "label": self.label_column,
            "text": self.text_column,
            "image": self.image_column,
            "embedding": self.embedding_column,
        }
        return {field: name for field, name in names.items() if name is not None}


DEFAULT_OPTIONS = ReadOptions()


def option(name: str) -> str:
    """An option as a message names it: once as a query parameter, once as a flag."""
    return f"the option {name} (--{name.replace('_', '-')})"
