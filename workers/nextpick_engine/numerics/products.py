"""The matrix product under every distance and density."""

import os

import torch
from torch import Tensor

from nextpick.embedders.precision import has_bfloat16

# oneDNN compiles a kernel for each shape, and by default keeps 1,024 of them: 400 MB in a long-lived worker.
os.environ.setdefault("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "128")
os.environ.setdefault("LRU_CACHE_CAPACITY", "128")

WORTH_COMPILING = 2**23
"""A product with so many multiplications repays the compiling of a kernel."""
ONEDNN = torch.backends.cpu.get_cpu_capability() == "AVX512" and hasattr(
    torch.ops.mkldnn, "_linear_pointwise"
)
"""`torch.mm` calls MKL, which on AMD processors reaches half the speed of oneDNN's AVX-512 kernels."""


def fast_dtype(device: torch.device) -> torch.dtype:
    return torch.bfloat16 if has_bfloat16(device) else torch.float32


def products(a: Tensor, b: Tensor, offsets: Tensor | None = None) -> Tensor:
    """a bᵀ at their own precision, plus an offset for each row of b. Not differentiable."""
    if ONEDNN and a.is_cpu and a.dtype == torch.float32 and len(a) * b.numel() >= WORTH_COMPILING:
        result: Tensor = torch.ops.mkldnn._linear_pointwise(a, b.contiguous(), offsets, "none", [], "")
        return result
    return torch.nn.functional.linear(a, b, offsets)
