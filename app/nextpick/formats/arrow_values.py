"""Arrow arrays as numbers, as JSON values, and in pieces of a bounded size."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic_core import to_jsonable_python

from nextpick.formats.batch import Column, FormatError, invalid_file
from nextpick.formats.limits import (
    BATCH_BYTES,
    BATCH_ITEMS,
    BATCH_VALUES,
    JSON_PUNCTUATION,
    Limits,
    check_limit,
    count_values,
)
from nextpick.formats.numeric import AXES, check_shape, checked_column
from nextpick.formats.values import parse_json, shown

LISTS = (pa.ListType, pa.LargeListType, pa.FixedSizeListType)
STRINGS = (pa.string(), pa.large_string(), pa.binary(), pa.large_binary())
STRING_VIEWS = (pa.string_view(), pa.binary_view())
_OBJECT_BYTES = 16
"""Even an empty string, list or struct takes room."""


def is_number(kind: pa.DataType) -> bool:
    return bool(pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind))


def decoded(array: pa.Array) -> pa.Array:
    if isinstance(array, pa.ExtensionArray) and isinstance(array.storage.type, LISTS):
        shape = getattr(array.type, "shape", [])
        array = array.storage
        # A tensor is stored flat. Give it back its axes.
        if len(shape) > 1 and not array.null_count:
            array = array.flatten()
            for size in reversed(shape):
                array = pa.FixedSizeListArray.from_arrays(array, size)
    if pa.types.is_dictionary(array.type):
        if array.type.value_type in STRING_VIEWS:
            return array.dictionary.cast(pa.large_string()).take(array.indices)
        return array.dictionary_decode()
    return array


def regular_column(field: str, array: pa.Array, ids: list[str], limits: Limits) -> Column | None:
    """Numbers of one shape, without a pass through Python. None for all else, whether valid or not."""
    at = np.flatnonzero(array.is_valid().to_numpy(zero_copy_only=False))
    values, shape = array.drop_null(), []
    for _ in range(AXES[field]):
        if not isinstance(values.type, LISTS) or values.null_count:
            return None
        lengths = pc.list_value_length(values).to_numpy()
        if not lengths.any() or (lengths != lengths[0]).any():
            return None
        shape.append(int(lengths[0]))
        values = values.flatten()
    if not is_number(values.type) or values.null_count or not len(values):
        return None
    check_shape(field, shape, limits, ids[at[0]])
    if pa.types.is_decimal(values.type):
        values = values.cast(pa.float64())
    return checked_column(field, values.to_numpy().reshape(-1, *shape), ids, at)


def as_list(array: pa.Array | pa.ChunkedArray) -> list[Any]:
    """Through NumPy where that gives the same values, since it takes a tenth of the time."""
    if array.type in STRINGS or (array.type in (pa.float64(), pa.int64()) and not array.null_count):
        return list(array.to_numpy(zero_copy_only=False).tolist())
    return list(array.to_pylist())


def json_values(array: pa.Array, name: str) -> dict[int, Any]:
    """The cells that are neither null nor NaN, by position."""
    if pa.types.is_temporal(array.type) or array.type in (pa.binary(), pa.large_binary()):
        try:
            array = array.cast(pa.large_string())
        except pa.ArrowException:
            raise FormatError(
                f"The column {shown(name)} holds {array.type} values, which JSON cannot express.", field=name
            ) from None
    elif pa.types.is_decimal(array.type) or pa.types.is_float32(array.type):
        # Through text, a float32 of 0.1 stays 0.1.
        whole = pa.types.is_decimal(array.type) and array.type.scale == 0 and array.type.precision < 19
        array = array.cast(pa.string()).cast(pa.int64() if whole else pa.float64())
    elif pa.types.is_float16(array.type):
        array = array.cast(pa.float64())
    values = as_list(array)
    if pa.types.is_map(array.type):
        values = [None if pairs is None else dict(pairs) for pairs in values]
    if array.type not in STRINGS and not is_number(array.type):
        values = to_jsonable_python(values, inf_nan_mode="constants")
    # NaN does not equal itself.
    return {position: value for position, value in enumerate(values) if value is not None and value == value}


def pieces(batch: pa.RecordBatch, limits: Limits) -> Iterator[tuple[pa.RecordBatch, int]]:
    """Slices that are small even once decoded, each with that size."""
    size = sum(map(_decoded_bytes, batch.columns))
    limits.check_decompressed(size)
    check_limit(batch.num_rows, limits.items, "items")
    if batch.num_rows == 1:
        check_limit(size, limits.item_bytes, "bytes in a row")
        yield batch, size
    elif size > 2 * BATCH_BYTES or batch.num_rows > BATCH_ITEMS:
        step = max(1, min(BATCH_ITEMS, batch.num_rows * BATCH_BYTES // max(size, 1)))
        for start in range(0, batch.num_rows, step):
            yield from pieces(batch.slice(start, step), limits)
    elif batch.num_rows:
        yield batch, size


def schema_note(schema: pa.Schema, key: str, limits: Limits, field: str | None = None) -> Any:
    """The JSON value under a key of the schema's metadata, or None."""
    if (text := (schema.metadata or {}).get(key.encode())) is None:
        return None
    where = f"the schema's metadata {key}"
    check_limit(len(text), limits.item_bytes, f"bytes in {where}", field=field)
    check_limit(count_values(text), BATCH_VALUES, f"values in {where}", field=field)
    return parse_json(text, f"The schema's metadata {key}")


def count_objects(array: pa.Array, *, holds_json: bool) -> int:
    """Roughly how many Python objects the cells become."""
    if array.type.num_fields or isinstance(array, pa.ExtensionArray):
        return _decoded_bytes(array) // 4
    if not holds_json or (array := decoded(array)).type not in (*STRINGS, *STRING_VIEWS):
        return len(array)
    text = array.cast(pa.large_binary())
    counts = {sign: pc.sum(pc.count_substring(text, sign)).as_py() or 0 for sign in JSON_PUNCTUATION}
    return len(array) + int(sum(JSON_PUNCTUATION[sign] * count for sign, count in counts.items()))


def _decoded_bytes(array: pa.Array) -> int:
    """Dictionaries, views and lists of nulls can all stand for far more than they take up."""
    kind = array.type
    if not len(array):
        return 0
    if isinstance(array, pa.ExtensionArray):
        return _decoded_bytes(array.storage)
    if pa.types.is_map(kind):
        start, stop = array.offsets[0].as_py(), array.offsets[-1].as_py()
        return _OBJECT_BYTES * len(array) + _decoded_bytes(array.values[start:stop])
    if isinstance(kind, LISTS):
        return _OBJECT_BYTES * len(array) + _decoded_bytes(array.flatten())
    if pa.types.is_struct(kind):
        return 2 * _OBJECT_BYTES * len(array) + sum(map(_decoded_bytes, array.flatten()))
    if kind in STRINGS or kind in STRING_VIEWS:
        return _OBJECT_BYTES * len(array) + int(_lengths(array).sum())
    if pa.types.is_dictionary(kind) and kind.value_type in (*STRINGS, *STRING_VIEWS):
        lengths = _lengths(array.dictionary)[array.indices.drop_null().to_numpy()]
        return _OBJECT_BYTES * len(array) + int(lengths.sum())
    if pa.types.is_dictionary(kind):
        kind = kind.value_type
    if kind.num_fields or kind in STRINGS:
        raise invalid_file(f"Columns of the Arrow type {shown(str(kind))} are not read.")
    return len(array) * (4 if pa.types.is_null(kind) else max(4, int(kind.bit_width) // 8))


def _lengths(strings: pa.Array) -> Any:
    if strings.type in STRING_VIEWS and len(strings):
        # A view is four 32-bit words, and the first is the length.
        views = np.frombuffer(strings.buffers()[1], np.uint32, 4 * (strings.offset + len(strings)))
        return views[4 * strings.offset :: 4] * strings.is_valid().to_numpy(zero_copy_only=False)
    return pc.binary_length(strings).fill_null(0).to_numpy() if len(strings) else np.zeros(0, np.int64)
