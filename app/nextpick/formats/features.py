"""The columns that make up a table's row, and a sample of them from the whole file."""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa

from nextpick.formats.arrow_values import LISTS, decoded, is_number
from nextpick.formats.batch import FormatError, Table, ambiguous_file
from nextpick.formats.layout import Layout, column_types, folded, joined_text
from nextpick.formats.limits import Limits, check_limit
from nextpick.formats.options import option
from nextpick.formats.values import invalid, shown

SAMPLE_BYTES = 64 * 2**20
SAMPLE_ROWS = 200_000
# Categories beside one of these only describe the items, which a model already ranks.
_RANKED_OTHERWISE = {"probabilities", "cell_probabilities", "score", "spread", "data"}


def row_columns(schema: pa.Schema, layout: Layout, limits: Limits) -> list[int]:
    """None unless the items are to be known by their row."""
    for index in layout.candidates:
        kind, name = schema.field(index).type, layout.names[index]
        if layout.chosen and not _is_scalar(kind):
            raise FormatError(
                f"The feature column {shown(name)} holds {kind}, not single values.", field=name
            )
        if isinstance(kind, LISTS) and pa.types.is_floating(kind.value_type):
            raise ambiguous_file(
                f"The column {shown(name)} holds vectors. If they are the embeddings, name it with "
                f"{option('embedding_column')}; if not, set {option('feature_columns')}.",
                field=name,
            )
    kinds = [schema.field(index).type for index in layout.candidates]
    asked = layout.chosen or layout.options.column_types
    # Our own export always has a column `data`.
    ranked = _RANKED_OTHERWISE & layout.fields.keys() - ({"data"} if "picked_by" in layout.names else set())
    if not kinds or (ranked and not asked and not any(map(is_number, kinds))):
        return []
    columns = [index for index in layout.visible if _is_scalar(schema.field(index).type)]
    check_limit(len(columns), limits.dimensions, "feature columns")
    if columns and "text" in layout.fields:
        columns.append(layout.fields["text"])
    return columns


def _is_scalar(kind: pa.DataType) -> bool:
    kind = kind.value_type if pa.types.is_dictionary(kind) else kind
    texts = (pa.string(), pa.large_string(), pa.string_view(), pa.bool_(), pa.null())
    return is_number(kind) or kind in texts or (pa.types.is_temporal(kind) and not pa.types.is_interval(kind))


def text_cells(cells: pa.RecordBatch, layout: Layout) -> pa.Array:
    if not layout.joined:
        return decoded(cells.column(layout.fields["text"]))
    parts = zip(*(cells.column(index).to_pylist() for index in layout.joined), strict=True)
    return pa.array(list(map(joined_text, parts)), pa.large_string())


def row_cells(cells: pa.RecordBatch, columns: list[int], layout: Layout, ids: list[str]) -> pa.RecordBatch:
    """The columns that make up the items' rows, as numbers, booleans and strings."""
    arrays = {}
    for index in columns:
        is_text = index == layout.fields.get("text")
        name = "text" if is_text else layout.names[index]
        array = text_cells(cells, layout) if is_text else decoded(cells.column(index))
        if pa.types.is_duration(array.type):
            array = array.cast(pa.duration("s"), safe=False).cast(pa.int64())
        if pa.types.is_floating(array.type):
            values = array.to_numpy(zero_copy_only=False)
            for row in np.flatnonzero(np.abs(values.astype(np.float64)) > np.finfo(np.float32).max)[:1]:
                raise invalid(ids[row], name, f"holds {values[row]:g}, which is not a finite 32-bit number")
        elif not is_number(array.type) and array.type != pa.bool_():
            array = array.cast(pa.large_string())
        arrays[name] = array
    return pa.record_batch(arrays)


def sampled(runs: Iterable[pa.RecordBatch], layout: Layout) -> Table | None:
    """Every row, or every second, fourth, ... so that a sorted file shows all its categories."""
    kept: list[pa.RecordBatch] = []
    count, step = 0, 1
    for run in runs:
        kept.append(run.take(np.arange(-count % step, len(run), step)))
        count += len(run)
        while count > step * SAMPLE_ROWS or (count > step and sum(p.nbytes for p in kept) > SAMPLE_BYTES):
            whole = pa.Table.from_batches(kept)
            kept, step = whole.take(np.arange(0, len(whole), 2)).to_batches(), 2 * step
    if not count:
        return None
    sample = pa.Table.from_batches(kept)
    chosen = None
    if layout.chosen:
        chosen = [layout.names[index] for index in layout.candidates] + ["text"] * ("text" in layout.fields)
    # A type for the column that an option has made the text is a type for `text`.
    text = folded(layout.names[layout.fields["text"]]) if "text" in layout.fields else None
    types = [
        f"{'text' if folded(n) == text else n}:{k}"
        for n, k in column_types(layout.options.column_types).items()
    ]
    return Table(sample.slice(0, 0), sample, count, chosen, ",".join(types) or None)
