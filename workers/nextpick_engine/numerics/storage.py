"""Rows of the pool's big arrays as tensors, without copying a whole array on the host."""

from collections.abc import Callable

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


def array_reader(array: Floats, device: torch.device) -> Reader:
    plain = np.asarray(array)
    return lambda rows: torch.from_numpy(plain[rows]).to(device, torch.float32)


def resident_reader(
    array: Floats, key: str | None, device: torch.device, memory_bytes: int, monitor: Monitor
) -> Reader:
    """Read from a copy on the device, kept for the next call with this key. Stream if it does not fit."""
    stream = array_reader(array, device)
    if array.nbytes > memory_bytes:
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
