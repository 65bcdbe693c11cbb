"""Rows of the pool's big arrays as tensors, without copying a whole array on the host."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from nextpick_engine.monitor import Monitor
from nextpick_engine.numerics.blocks import block_rows, map_blocks
from nextpick_engine.pool import Floats, Rows

Reader = Callable[[Rows], Tensor]
"""Gives a new float32 tensor for those rows of the pool, which the caller may change."""

MEMO_BYTES = 320 * 2**20

_resident: dict[tuple[str, torch.device], Tensor] = {}


@dataclass(frozen=True)
class Pass:
    """A function of each row's vector, to be computed for many rows."""

    compute: Callable[[Tensor], Tensor]
    block_rows: int
    long: bool = False
    """Most of its phase, so it reports progress and is worth small parts."""


class ShardedArray(ABC):
    """Stands in for an array whose rows are held by other machines."""

    @abstractmethod
    def __getitem__(self, rows: Rows) -> Floats: ...

    @abstractmethod
    def run(self, work: Pass, rows: Rows) -> Tensor | None:
        """Computed where the rows are. None if that would not pay, or the function cannot be sent."""


@dataclass(frozen=True)
class SplitReader:
    read: Reader
    split: Callable[[Pass, Rows], Tensor | None]

    def __call__(self, rows: Rows) -> Tensor:
        return self.read(rows)


def run_pass(read: Reader, work: Pass, rows: Rows, monitor: Monitor) -> Tensor:
    """Other workers can share in it if its function is a module's own, a method or a `partial` of one."""
    if isinstance(read, SplitReader) and (joined := read.split(work, rows)) is not None:
        return joined
    return map_blocks(
        lambda block: work.compute(read(rows[block])), len(rows), work.block_rows, monitor, progress=work.long
    )


def array_reader(array: Floats | ShardedArray, device: torch.device) -> Reader:
    if isinstance(array, ShardedArray):
        return SplitReader(lambda rows: torch.from_numpy(array[rows]).to(device), array.run)
    plain = np.asarray(array)
    return lambda rows: torch.from_numpy(plain[rows]).to(device, torch.float32)


def resident_reader(
    array: Floats, key: str | None, device: torch.device, memory_bytes: int, monitor: Monitor
) -> Reader:
    """Read from a copy on the device, kept for the next call with this key. Stream if it does not fit."""
    stream = array_reader(array, device)
    if isinstance(stream, SplitReader) or array.nbytes > memory_bytes:
        _resident.clear()
        return stream
    copy = None if key is None else _resident.get((key, device))
    if copy is None:
        _resident.clear()
        rows = np.arange(len(array))
        try:
            copy = map_blocks(
                lambda b: stream(rows[b]), len(rows), block_rows(device, array.shape[1]), monitor
            )
        except torch.OutOfMemoryError:
            return stream
        if key is not None:
            _resident[key, device] = copy
    return lambda rows: copy[torch.as_tensor(rows, device=device)]


def drop_resident() -> None:
    """For when what was copied to the device has been erased."""
    _resident.clear()


def memoised(read: Reader, count: int, width: int, device: torch.device) -> Reader:
    """Compute each of `count` rows once only, if all of them together would be small."""
    if count * width * 4 > MEMO_BYTES:
        return read
    values = torch.empty(count, width, device=device)
    known = np.zeros(count, bool)

    def remember(rows: Rows) -> Tensor:
        new = rows[~known[rows]]
        if len(new):
            values[torch.as_tensor(new, device=device)] = read(new)
            known[new] = True
        return values.index_select(0, torch.as_tensor(rows, device=device))

    return remember
