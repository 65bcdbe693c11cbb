"""Goes through a pool's stored items, to bring them in line with a new description of its columns."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from nextpick.formats.batch import Batch
from nextpick.formats.column_kinds import fit_to_rows, use_of
from nextpick.formats.encoding import Encoding, Feature
from nextpick.formats.layout import folded
from nextpick.formats.limits import DEFAULT_LIMITS, check_limit
from nextpick.formats.values import check_json
from nextpick.schemas.columns import ColumnUse, features
from nextpick_server.api.snapshots.arrangement import Arrangement, each
from nextpick_server.api.snapshots.column_plan import ColumnPlan
from nextpick_server.api.snapshots.table_rows import vector_batches
from nextpick_server.core.errors import Conflict, Invalid
from nextpick_server.store import item_states, pool_columns
from nextpick_server.store import items as item_store
from nextpick_server.store.snapshot_writer import Writer

Rows = NDArray[np.int64]

_PAGE_ROWS = 2000
_SAMPLE_ROWS = 20_000


def pages(writer: Writer, version: int, rows: Sequence[int]) -> Iterator[tuple[Batch, Rows]]:
    """The items' ids, `data` and `metadata`, each page from a transaction of its own. None is erased."""
    first, start, size = writer.pool.first_key, 0, 32
    while start < len(rows):
        with writer.step() as conn:
            run = next(pool_columns.facts(conn, version, [first + row for row in rows[start : start + size]]))
            ids = item_store.find_ids(conn, [key for key, _, _ in run])
        start, size = start + len(run), min(_PAGE_ROWS, 4 * len(run))
        if run := [item for item in run if item[0] in ids]:
            keys, data, metadata = map(list, zip(*run, strict=True))
            yield Batch([ids[key] for key in keys], data=data, metadata=metadata), np.array(keys) - first


def rearranged(
    writer: Writer, plan: ColumnPlan, rows: Sequence[int], label: str | None
) -> Iterator[tuple[Batch, Rows]]:
    """With the cells of the column `label` as their labels."""
    for batch, own in pages(writer, writer.pool.version, rows):
        old = list(zip(batch.data or (), batch.metadata or (), strict=True))
        new = [plan.after.rearranged(data or {}, metadata or {}, plan.before) for data, metadata in old]
        data, metadata = map(list, zip(*new, strict=True))
        for field, values in ("data", data), ("metadata", metadata):
            for item, value in zip(batch.ids, values, strict=True):
                check_json(value, item, field, DEFAULT_LIMITS)
        if writer.pool.task.label == "spans":
            _keep_spans(writer, batch, data, own)
        labels = [cells.get(label) for cells in metadata] if label else None
        yield Batch(batch.ids, labels=labels, data=data, metadata=metadata), own


def _keep_spans(writer: Writer, old: Batch, data: list[pool_columns.Row], rows: Rows) -> None:
    keys = (writer.pool.first_key + rows).tolist()
    with writer.step() as conn:
        states = item_states.load(conn, keys)
    for key, item, before, after in zip(keys, old.ids, each(old, "data"), data, strict=True):
        text = (before or {}).get("text") or ""
        if key in states and states[key].votes and not (after.get("text") or "").startswith(text.rstrip()):
            detail = (
                f"The spans of the item {item!r} would mark other words. Columns can only follow its text."
            )
            raise Conflict("item_changed", detail, item=item, field="uses")


def refitted(writer: Writer, plan: ColumnPlan, row_count: int) -> Encoding:
    """From a sample of the staged items. A feature that keeps its use keeps its numbers."""
    uses = features(plan.after.columns)
    uses |= {"text": "words"} if plan.after.parts and not plan.is_embedded(plan.columns) else {}
    kept = {folded(one.name): one for one in (plan.encoding.features if plan.encoding else ())}
    kept = {key: kept[key] for name, use in uses.items() if _is_used_as(kept.get(key := folded(name)), use)}
    new = {name: use for name, use in uses.items() if folded(name) not in kept}
    wanted = {*map(folded, new)} - {"text"}
    spread = range(0, row_count, 1 + row_count // _SAMPLE_ROWS)
    sample = [
        {name: cell for name, cell in (data or {}).items() if folded(name) in wanted}
        for batch, _ in pages(writer, writer.pool.version + 1, spread)
        for data in each(batch, "data")
    ]
    for name in new:
        _require_cells(plan.before.columns, name, sample)
    kept |= {folded(one.name): one for one in fit_to_rows(new, sample)}
    encoding = Encoding([kept[folded(name)] for name in uses])
    check_limit(encoding.dimension, DEFAULT_LIMITS.dimensions, "dimensions once the columns are encoded")
    # The order of a date's day and month is settled now, whichever rows a worker samples.
    exact = {one.name: _exact_use(one) for one in encoding.features if uses.get(one.name) == "date"}
    if plan.is_embedded(plan.columns):
        plan.after = Arrangement(
            [c.model_copy(update={"use": exact.get(c.name, c.use)}) for c in plan.columns]
        )
    return encoding


def _exact_use(feature: Feature) -> str:
    order = "date_dmy" if feature.day_first else "date_mdy"
    return order if feature.kind == "date" else use_of(feature.kind)


def _is_used_as(feature: Feature | None, use: str) -> bool:
    return feature is not None and use in (feature.kind, _exact_use(feature))


def _require_cells(before: Sequence[ColumnUse], name: str, sample: list[pool_columns.Row]) -> None:
    was_label = any(column.name == name and column.use == "label" for column in before)
    if was_label and not any(name in row for row in sample):
        detail = f"The cells of {name!r} became labels, and were not kept. Upload the file again to use them."
        raise Invalid("missing_column", detail, field=name)


def encoded(writer: Writer, encoding: Encoding, row_count: int) -> Iterator[tuple[Batch, Rows]]:
    for batch, rows in pages(writer, writer.pool.version + 1, range(row_count)):
        yield from vector_batches(encoding, batch, rows, range(len(rows)), None)
