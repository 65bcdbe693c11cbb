"""A table's numeric columns as features, with the mean and scale that standardise them."""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from nextpick.formats.arrow_values import LISTS, is_number
from nextpick.formats.batch import FormatError
from nextpick.formats.layout import Layout
from nextpick.formats.limits import Limits, check_limit
from nextpick.formats.options import option
from nextpick.formats.values import invalid, shown

LARGEST = float(np.finfo(np.float32).max)


def feature_columns(schema: pa.Schema, layout: Layout, limits: Limits) -> list[int]:
    columns = []
    for index in layout.candidates:
        kind, name = schema.field(index).type, layout.names[index]
        if is_number(kind):
            columns.append(index)
        elif layout.chosen:
            raise FormatError(f"The feature column {shown(name)} holds {kind}, not numbers.", field=name)
        elif isinstance(kind, LISTS) and pa.types.is_floating(kind.value_type):
            raise FormatError(
                f"The column {shown(name)} holds vectors. If they are the embeddings, name it with "
                f"{option('embedding_column')}; if not, set {option('feature_columns')}.",
                code="ambiguous_file",
                field=name,
            )
    check_limit(len(columns), limits.dimensions, "feature columns")
    return columns


def feature_values(
    table: pa.RecordBatch, columns: list[int], layout: Layout, ids: list[str]
) -> NDArray[np.float64]:
    floats = [table.column(index).cast(pa.float64(), safe=False) for index in columns]
    values = np.column_stack([column.to_numpy(zero_copy_only=False) for column in floats])
    for row, column in np.argwhere(np.abs(values) > LARGEST)[:1]:
        problem = f"holds {values[row, column]:g}, which is not a finite 32-bit number"
        raise invalid(ids[row], layout.names[columns[column]], problem)
    return values


def mean_and_scale(
    blocks: Iterable[NDArray[np.float64]], width: int
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Of the cells that are not NaN. A constant or empty column has the scale 1."""
    count, mean, squares = np.zeros((3, width))
    low, high = np.full(width, np.inf), np.full(width, -np.inf)
    for block in blocks:
        added = (~np.isnan(block)).sum(axis=0)
        block_mean = np.nansum(block, axis=0) / np.maximum(added, 1)
        # Merging centred sums keeps the spread of a column with a large offset, such as a timestamp.
        shift, share = block_mean - mean, added / np.maximum(count + added, 1)
        squares += np.nansum((block - block_mean) ** 2, axis=0) + shift**2 * count * share
        mean += shift * share
        count += added
        low, high = np.fmin(low, np.fmin.reduce(block)), np.fmax(high, np.fmax.reduce(block))
    scale = np.sqrt(squares / np.maximum(count, 1))
    return mean, np.where((high > low) & (scale > 0), scale, 1.0)
