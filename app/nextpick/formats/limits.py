"""How much a file or an item may hold."""

from dataclasses import dataclass

from nextpick.formats.batch import FormatError

BATCH_BYTES = 16 * 2**20
BATCH_ITEMS = 20_000
BATCH_VALUES = 2**21


@dataclass(frozen=True)
class Limits:
    decompressed_bytes: int = 16 * 2**30
    block_bytes: int = 2**30
    """What has to be in memory whole: a JSON file, a compressed Arrow batch, the strings of a workbook."""
    item_bytes: int = 256 * 2**20
    """One line, row or grid, as the file holds it."""
    items: int = 20_000_000
    dimensions: int = 16_384
    """The width of an embedding, and the number of a table's columns."""
    classes: int = 50_000
    id_bytes: int = 512
    json_depth: int = 32
    data_bytes: int = 2**20
    """One item's `data`, `metadata` or `label`, as JSON."""
    boxes: int = 10_000
    tokens: int = 100_000
    grid_cells: int = 2**22

    # Two bytes of JSON can become seventy of Python objects, so a size alone does not bound the memory.
    @property
    def block_values(self) -> int:
        return self.block_bytes // 8

    @property
    def item_values(self) -> int:
        return self.item_bytes // 4

    def check_decompressed(self, size: int) -> None:
        check_limit(size, self.decompressed_bytes, "bytes after decompression")


DEFAULT_LIMITS = Limits()


def check_limit(
    amount: int, limit: int, what: str, *, item: str | None = None, field: str | None = None
) -> None:
    """`what` completes "Too many ...", as in "bytes in the id"."""
    if amount > limit:
        owner = "" if item is None else f"Item {item!r}: "
        raise FormatError(
            f"{owner}Too many {what}: {amount:,}, and the limit is {limit:,}.",
            code="limit_exceeded",
            item=item,
            field=field,
        )


JSON_PUNCTUATION = {",": 1, ":": 1, "[": 2, "{": 4}


def count_values(text: bytes) -> int:
    """Roughly those of a JSON text, with an array counted twice and an object four times."""
    return sum(weight * text.count(ord(sign)) for sign, weight in JSON_PUNCTUATION.items())


def items_per_batch(item_bytes: float) -> int:
    return max(1, min(BATCH_ITEMS, int(BATCH_BYTES / max(item_bytes, 1))))
