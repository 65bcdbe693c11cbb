"""One NumPy array, read a run of rows at a time. Nothing is ever unpickled."""

import io
import math
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from nextpick.formats.batch import invalid_file
from nextpick.formats.limits import BATCH_BYTES

# NumPy reads as much as a header claims to be before it checks the length.
HEADER_BYTES = 2**14


@dataclass(frozen=True)
class StoredArray:
    name: str
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    fortran_order: bool
    offset: int
    open: Callable[[], IO[bytes]]

    @property
    def row_bytes(self) -> int:
        return math.prod(self.shape[1:]) * self.dtype.itemsize

    @property
    def bytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize


def stored_array(name: str, size: int, opener: Callable[[], IO[bytes]]) -> StoredArray:
    """Read the header alone. `size` is the length of the stream that `opener` gives."""
    with opener() as stream:
        head = io.BytesIO(stream.read(HEADER_BYTES))
    if np.lib.format.read_magic(head) == (1, 0):
        shape, fortran_order, dtype = np.lib.format.read_array_header_1_0(head)
    else:
        shape, fortran_order, dtype = np.lib.format.read_array_header_2_0(head)
    if dtype.hasobject:
        raise invalid_file(
            f"The array {name!r} holds pickled Python objects, which are never loaded. "
            "Save it with .astype(str) or .astype('float32').",
            field=name,
        )
    array = StoredArray(name, shape, dtype, fortran_order, head.tell(), opener)
    if min(shape, default=0) < 0 or array.offset + array.bytes != size:
        raise invalid_file(
            f"The array {name!r} is truncated or corrupt: its size does not match its shape {shape}.",
            field=name,
        )
    return array


def read_whole(array: StoredArray) -> NDArray[Any]:
    with array.open() as stream:
        stream.read(array.offset)
        return _take(stream, array.dtype, array.shape)


def read_rows(array: StoredArray, step: int) -> Iterator[NDArray[Any]]:
    length, *rest = array.shape
    sizes = [min(step, length - start) for start in range(0, length, step)]
    with array.open() as stream:
        stream.read(array.offset)
        if not array.fortran_order or not rest:
            for size in sizes:
                yield _take(stream, array.dtype, (size, *rest))
            return
        with tempfile.TemporaryFile() as regrouped:
            _regroup(stream, regrouped, array, step)
            regrouped.seek(0)
            for size in sizes:
                yield _take(regrouped, array.dtype, (*reversed(rest), size)).T


def _regroup(source: IO[bytes], target: IO[bytes], array: StoredArray, step: int) -> None:
    """Fortran order spreads each row over the whole file. Bring each run of `step` rows together."""
    length, width = array.shape[0], math.prod(array.shape[1:])
    at_once = max(1, BATCH_BYTES // max(1, length * array.dtype.itemsize))
    for first in range(0, width, at_once):
        columns = _take(source, array.dtype, (min(at_once, width - first), length))
        for start in range(0, length, step):
            tile = columns[:, start : start + step]
            target.seek((start * width + first * tile.shape[1]) * array.dtype.itemsize)
            target.write(tile.tobytes())


def _take(stream: IO[bytes], dtype: np.dtype[Any], shape: tuple[int, ...]) -> NDArray[Any]:
    return np.frombuffer(stream.read(math.prod(shape) * dtype.itemsize), dtype).reshape(shape)
