"""Work on many rows, a block at a time."""

from collections.abc import Callable

import torch
from torch import Tensor

from nextpick_engine.monitor import Monitor


def block_rows(device: torch.device, width: int) -> int:
    """Rows in a block: about 2 MB on a CPU, to stay in cache, and 64 MB on a GPU, to keep it busy."""
    values = 2**19 if device.type == "cpu" else 2**24
    return max(256, min(values // max(width, 1), values // 128))


def map_blocks(
    compute: Callable[[slice], Tensor], count: int, size: int, monitor: Monitor, *, progress: bool = False
) -> Tensor:
    """Join `compute(block)` over blocks of `range(count)`, halving the blocks when memory runs out.

    `progress` says that this loop is most of its phase, and so should report how far it is.
    """
    result: Tensor | None = None
    start = 0
    while result is None or start < count:
        monitor.tick(start / max(count, 1) if progress else None)
        block = slice(start, min(start + size, count))
        try:
            part = compute(block)
        except torch.OutOfMemoryError:
            if size == 1:
                raise
            size = max(1, (block.stop - start) // 2)
            continue
        if result is None:
            if block.stop == count:
                return part
            result = part.new_empty((count, *part.shape[1:]))
        result[block] = part
        start = block.stop
    return result
