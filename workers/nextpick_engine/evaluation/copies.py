"""Copies of an item count as one item, in every sample and on one side of every split.

`copies` gives, for each row, the first row that has the same content.
"""

import numpy as np
import torch
from torch import Tensor

from nextpick_engine.monitor import Monitor
from nextpick_engine.numerics.blocks import block_rows
from nextpick_engine.numerics.storage import Pass, array_reader, run_pass
from nextpick_engine.pool import Floats, Mask, Rows


def vector_hashes(vectors: Floats, rows: Rows, monitor: Monitor) -> Rows:
    cpu = torch.device("cpu")
    work = Pass(_hashes, block_rows(cpu, 4 * vectors.shape[1]))
    return run_pass(array_reader(vectors, cpu), work, rows, monitor).cpu().numpy()


def _hashes(vectors: Tensor) -> Tensor:
    """In integers, whose sums do not depend on the machine or the block."""
    factors = (np.random.PCG64(0).random_raw(vectors.shape[1]) | np.uint64(1)).view(np.int64)
    return torch.from_numpy(np.ascontiguousarray(vectors.cpu().numpy()).view(np.int32) @ factors)


def find_copies(hashes: Rows, known: Mask) -> Rows:
    """A row whose content is not `known` is a copy of nothing."""
    copies, rows = np.arange(len(hashes)), np.flatnonzero(known)
    _, first, inverse = np.unique(hashes[rows], return_index=True, return_inverse=True)
    copies[rows] = rows[first][inverse]
    return copies


def with_copies(mask: Mask, copies: Rows) -> Mask:
    found = np.zeros(len(mask), bool)
    found[copies[mask]] = True
    return found[copies]


def one_copy_of(mask: Mask, copies: Rows) -> Rows:
    """At the first row of each item, its first copy in `mask`. Elsewhere -1."""
    chosen, rows = np.full(len(mask), -1), np.flatnonzero(mask)[::-1]
    chosen[copies[rows]] = rows
    return chosen
