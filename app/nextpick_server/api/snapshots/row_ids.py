"""Ids for the rows of a file that has none. A row gets a stored item's id only if it has that item's cells.

Those must include what the pool reads, since unrelated files often agree in a date, a channel or a counter.
Equal rows also come about by chance, so they count only where much of the file is known: in its order, or
in any order if the pool's rows are mostly unlike each other.
"""

import hashlib
import re
import uuid
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import sqlalchemy as sa
from numpy.typing import NDArray

from nextpick.formats.batch import Batch
from nextpick.formats.layout import folded
from nextpick.formats.options import option
from nextpick.formats.values import shown
from nextpick.schemas.columns import PLAIN_USES, features, has_content
from nextpick_server.api.snapshots import stored_rows
from nextpick_server.api.snapshots.arrangement import each, is_wide, table_cells
from nextpick_server.api.snapshots.column_plan import ColumnPlan
from nextpick_server.core.errors import Invalid
from nextpick_server.core.tables import snapshots
from nextpick_server.store import items as item_store
from nextpick_server.store.pool_columns import Row, whole_row
from nextpick_server.store.snapshot_writer import Writer

Digests = NDArray[np.uint64]
"""For each row, of all its compared cells and of its text or image alone. 0 where it has none."""

_MADE_ID = re.compile(r"(upload-\w+-)?\d+")
_IN_ORDER = 0.9
_MOSTLY_UNLIKE = 0.75
_TRIED_ROWS = 100
_FEWEST_TEXTS = 5
"""So many texts in their order are the same items, even if other columns have changed."""
_TEXT, _IMAGE = "\0text", "\0image"


class RowIds:
    def __init__(self, writer: Writer, plan: ColumnPlan) -> None:
        self._writer, self._pool, self._plan = writer, writer.pool, plan
        self._count = 0
        self._names: list[str] = []
        self._texts: list[str] = []
        self._stored: Digests | None = None
        self._claimed = np.zeros(self._pool.row_count, bool)
        self._prefix: str | None = None
        """Of the earlier file that this one begins with."""
        self._fresh = f"upload-{self._pool.version + 1}-"

    def assigned(self, batch: Batch) -> Batch:
        if not self._pool.row_count:
            return batch
        named = [folded(name) for name, field in batch.headings.items() if field == "id"]
        if any(c.code == "named_later" and folded(c.name) in named for c in self._plan.after.columns):
            return self._by_cell(batch, named[0])
        if not batch.numbered:
            return batch
        places = range(self._count, self._count + len(batch.ids))
        self._count = places.stop
        if self._stored is None:
            self._choose_columns(batch)
        digests = self._digests(_file_rows(batch))
        if not places.start:
            self._prefix = self._known_prefix(digests[:_TRIED_ROWS])
        rows = self._in_order(self._prefix, places, digests)
        self._claimed[rows[rows >= 0]] = True
        self._match_in_any_order(rows, digests[:, 0])
        return replace(batch, ids=self._ids(rows, places))

    def _by_cell(self, batch: Batch, name: str) -> Batch:
        self._names = [name]
        digests = self._digests({name: item} for item in batch.ids)[:, 0]
        rows = np.full(len(digests), -1)
        self._claim(rows, self._equal(rows, digests))
        found = self._find_ids(rows)
        return replace(
            batch, ids=[found.get(row, item) for row, item in zip(rows.tolist(), batch.ids, strict=True)]
        )

    def _choose_columns(self, batch: Batch) -> None:
        before, after = self._plan.before, self._plan.after.columns
        known = {folded(c.name) for c in before.columns if c.use in PLAIN_USES or c.name in before.parts}
        sent = {folded(name) for name, field in batch.headings.items() if field in (None, "text")}
        if has_content(after):
            self._texts = self._content_columns(batch, known & sent)
        else:
            read = [name for name in features(after) if folded(name) in known]
            lacking = [name for name in read if folded(name) not in sent]
            if lacking or not read or (batch.table and is_wide(batch.table)):
                cause = f"lacks the feature {shown(lacking[0])}" if lacking else "nothing to compare"
                raise Invalid(
                    "ids_needed",
                    f"The file has no ids, and {cause}, so the pool's items cannot be recognised. If its "
                    f"rows are the items 0, 1, …, set {option('number_rows')}. If they are new, set "
                    f"{option('id_prefix')}.",
                    field="id",
                )
        self._names = sorted(known & sent | {*self._texts})

    def _content_columns(self, batch: Batch, shared: set[str]) -> list[str]:
        """The text is compared part by part if the file has all its parts, and else as a whole."""
        before = self._plan.before
        texts = {folded(name) for name, field in batch.headings.items() if field == "text"}
        parts = {*map(folded, before.parts)}
        has_text, has_image = (any(_content(one)[key] for one in batch.data or ()) for key in (_TEXT, _IMAGE))
        is_fragment = texts and texts < parts and "text" not in batch.choices.values()
        if not has_image and (not has_text or is_fragment):
            raise _no_content([name for name in before.parts if folded(name) not in texts])
        by_part = sorted(shared & (texts | parts)) if parts <= shared else []
        had_images = any(column.use == "image" for column in before.columns)
        return [*by_part, _IMAGE] if has_image and (had_images or not by_part) else by_part or [_TEXT]

    def _digests(self, rows: Iterable[Row]) -> Digests:
        pairs = [[_digest(map(row.get, names)) for names in (self._names, self._texts)] for row in rows]
        return np.array(pairs, np.uint64).reshape(-1, 2)

    def _known(self) -> Digests:
        if self._stored is None:
            self._stored, columns = np.zeros((self._pool.row_count, 2), np.uint64), self._plan.before.columns
            for batch, rows in stored_rows.pages(self._writer, self._pool.version, range(len(self._stored))):
                pairs = zip(batch.data or (), batch.metadata or (), strict=True)
                self._stored[rows] = self._digests(
                    whole_row(data or {}, metadata or {}, columns) | _content(data)
                    for data, metadata in pairs
                )
        return self._stored

    def _starts(self) -> list[int]:
        """The rows at which uploads began."""
        query = sa.select(snapshots.c.first_row).where(snapshots.c.pool_id == self._pool.id).distinct()
        with self._writer.step() as conn:
            found = {0, *filter(None, conn.scalars(query))}
        return sorted(row for row in found if row < self._pool.row_count)

    def _known_prefix(self, digests: Digests) -> str | None:
        self._known()
        firsts = self._find_ids(np.array(self._starts())).values()
        prefixes = {"", *(found[1] or "" for found in map(_MADE_ID.fullmatch, firsts) if found)}
        counts = {
            one: (self._in_order(one, range(len(digests)), digests) >= 0).sum() for one in sorted(prefixes)
        }
        best = max(counts, key=counts.__getitem__)
        return best if counts[best] else None

    def _in_order(self, prefix: str | None, places: range, digests: Digests) -> NDArray[np.int64]:
        rows = np.full(len(places), -1)
        if prefix is None:
            return rows
        ids = [f"{prefix}{place}" for place in places]
        keys = self._find_keys(ids)
        there = np.array([keys.get(item, -1) - self._pool.first_key for item in ids])
        at = np.flatnonzero((there >= 0) & (there < self._pool.row_count))
        equal = self._known()[there[at]] == digests[at]
        by_text = len({*digests[at, 1].tolist()} - {0}) >= _FEWEST_TEXTS
        same = equal[:, 0] | (by_text & equal[:, 1] & (digests[at, 1] > 0))
        if same.sum() >= _IN_ORDER * len(at):
            at = at[same & ~self._claimed[there[at]]]
            rows[at] = there[at]
        return rows

    def _match_in_any_order(self, rows: NDArray[np.int64], digests: NDArray[np.uint64]) -> None:
        if not (found := self._equal(rows, digests)):
            return
        stored, starts = self._known()[:, 0], self._starts()
        stored = stored[stored > 0]
        if len(np.unique(stored)) < _MOSTLY_UNLIKE * len(stored):
            return
        by_upload = np.bincount(
            np.searchsorted(starts, [*found.values()], "right") - 1, minlength=len(starts)
        )
        most_of_an_upload = (2 * by_upload > np.diff([*starts, self._pool.row_count])).any()
        if most_of_an_upload or 2 * (len(found) + (rows >= 0).sum()) > len(rows):
            self._claim(rows, found)

    def _equal(self, rows: NDArray[np.int64], digests: NDArray[np.uint64]) -> dict[int, int]:
        """For positions that have no row yet, an equal row that no other has taken."""
        stored, open_places = self._known()[:, 0], np.flatnonzero((rows < 0) & (digests > 0))
        free: dict[int, deque[int]] = defaultdict(deque)
        candidates = np.flatnonzero(np.isin(stored, digests[open_places]) & ~self._claimed)
        for row, digest in zip(candidates.tolist(), stored[candidates].tolist(), strict=True):
            free[digest].append(row)
        pairs = zip(open_places.tolist(), digests[open_places].tolist(), strict=True)
        return {at: free[digest].popleft() for at, digest in pairs if free.get(digest)}

    def _claim(self, rows: NDArray[np.int64], found: dict[int, int]) -> None:
        rows[list(found)] = list(found.values())
        self._claimed[list(found.values())] = True

    def _ids(self, rows: NDArray[np.int64], places: range) -> list[str]:
        """A known file's further rows go on with its numbers, so that an erased item stays out."""
        found = self._find_ids(rows)
        ids = [found.get(row) for row in rows.tolist()]
        for prefix in (self._prefix, self._fresh, f"upload-{uuid.uuid4().hex[:12]}-"):
            new = {at: f"{prefix}{places[at]}" for at, item in enumerate(ids) if item is None}
            taken = self._find_keys(list(new.values())) if prefix is not None else {*new.values()}
            for at, item in new.items():
                ids[at] = None if item in taken else item
        return [item or "" for item in ids]

    def _find_keys(self, ids: Sequence[str]) -> dict[str, int]:
        with self._writer.step() as conn:
            return item_store.find_keys(conn, self._pool.id, ids)

    def _find_ids(self, rows: NDArray[np.int64]) -> dict[int, str]:
        first = self._pool.first_key
        with self._writer.step() as conn:
            found = item_store.find_ids(conn, (first + rows[rows >= 0]).tolist())
        return {key - first: item for key, item in found.items()}


def _no_content(lacking: Sequence[str]) -> Invalid:
    what = f"text column {shown(lacking[0])}" if lacking else "texts or images"
    detail = (
        f"The file has no ids, and lacks the pool's {what}. If its rows are new, name their text with "
        f"{option('text_column')}. If they are the items 0, 1, …, set {option('number_rows')}."
    )
    return Invalid("missing_column", detail, field="text_column")


def _content(data: Row | None) -> Row:
    return {_TEXT: (data or {}).get("text"), _IMAGE: (data or {}).get("image")}


def _file_rows(batch: Batch) -> Iterator[Row]:
    texts = [folded(name) for name, field in batch.headings.items() if field == "text"]
    for cells, data, metadata in zip(
        table_cells(batch), each(batch, "data"), each(batch, "metadata"), strict=True
    ):
        row = {folded(name): cell for name, cell in (cells | (metadata or {})).items()} | _content(data)
        yield row | {texts[0]: (data or {}).get("text")} if len(texts) == 1 else row


def _digest(cells: Iterable[Any]) -> int:
    """One format gives 7 as a number, another as 7.0 or as text."""
    texts = ["" if cell is None else " ".join(str(cell).split()).removesuffix(".0") for cell in cells]
    if not any(texts):
        return 0
    return int.from_bytes(hashlib.blake2b("\0".join(texts).encode(), digest_size=8).digest())
