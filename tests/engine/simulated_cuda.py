"""A stand-in for a CUDA device: the CPU does the arithmetic, under CUDA's rules of what may be mixed.

It finds tensors on the wrong device and counts waits. It says nothing of CUDA's kernels, rounding or speed.
"""

from contextlib import ExitStack
from types import SimpleNamespace
from unittest.mock import patch

import numpy as np
import torch
from torch.overrides import TorchFunctionMode

CUDA = torch.device("cuda", 0)
PROPERTIES = {"device": CUDA, "is_cpu": False, "is_cuda": True}
TO_NUMBERS = {"item", "tolist", "__bool__", "__float__", "__index__", "__int__"}
ACROSS_DEVICES = {"copy_", "__set__", "_has_compatible_shallow_copy_type"}
SIZED_BY_VALUES = {"bincount", "masked_select", "nonzero", "unique"}


class DeviceMismatch(RuntimeError):
    pass


class Generator(torch.Generator):
    """Takes the place of `torch.Generator`."""

    def __new__(cls, device="cpu"):
        generator = super().__new__(cls)
        generator.on_device = _is_cuda(device)
        return generator

    def __init__(self, device="cpu"):
        pass


class SimulatedCuda(TorchFunctionMode):
    waits = 0
    """How often the host would have waited for the device: for a value, a size, or a copy either way."""

    def __enter__(self):
        self._patches = ExitStack()
        card = SimpleNamespace(total_memory=10**9, major=9)
        self._patches.enter_context(patch.object(torch, "Generator", Generator))
        self._patches.enter_context(patch.object(torch.cuda, "get_device_properties", lambda _: card))
        return super().__enter__()

    def __exit__(self, *error):
        self._patches.close()
        return super().__exit__(*error)

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs, name = dict(kwargs or {}), function.__name__
        operands = list(_arrays([args, list(kwargs.values())]))
        on_device = any(map(_on_device, operands))
        places = (one for one in (*args, *kwargs.values()) if isinstance(one, str | torch.device))
        if not (on_device or name == "cuda" or "generator" in kwargs or any(map(_is_cuda, places))):
            return function(*args, **kwargs)
        if name == "__get__" and on_device and function.__self__.__name__ in PROPERTIES:
            return PROPERTIES[function.__self__.__name__]
        if name in ("to", "cpu", "cuda"):
            return self._move(name, args[0], [*args[1:], *kwargs.values()])
        if name == "new_tensor":
            kwargs["device"] = CUDA if _on_device(args[0]) else "cpu"
        if kwargs.get("device") is not None:
            on_device = _is_cuda(kwargs["device"])
            kwargs["device"] = "cpu"
            if name in ("as_tensor", "new_tensor", "tensor"):
                self.waits += on_device != _on_device(args[name == "new_tensor"])
                return _placed(function(*args, **kwargs).clone(), on_device)
        elif on_device:
            self._check(name, args, operands)
        if kwargs.get("generator") is not None and kwargs["generator"].on_device != on_device:
            raise DeviceMismatch(f"{name} got a generator of another device")
        return _placed(function(*args, **kwargs), on_device)

    def _move(self, name, tensor, options):
        places = [option for option in options if isinstance(option, str | torch.device | torch.Tensor)]
        there = _is_cuda(places[0]) if places else {"cpu": False, "cuda": True}.get(name, _on_device(tensor))
        kinds = [getattr(option, "dtype", option) for option in options]
        dtype = next((kind for kind in kinds if isinstance(kind, torch.dtype)), tensor.dtype)
        self.waits += there != _on_device(tensor)
        return _placed(tensor.to(dtype, copy=there != _on_device(tensor)), there)

    def _check(self, name, args, operands):
        if name in ("numpy", "__array__"):
            raise DeviceMismatch("NumPy cannot read a tensor on the device")
        if name in ("__getitem__", "__setitem__"):
            self.waits += any(
                not _on_device(index) or not index.ndim or index.dtype == torch.bool
                for index in _arrays(args[1])
            )
            operands = list(_arrays([args[0], args[2:]]))
        self.waits += name in TO_NUMBERS | SIZED_BY_VALUES
        if name not in ACROSS_DEVICES and any(
            operand.ndim and not _on_device(operand) for operand in operands
        ):
            raise DeviceMismatch(f"{name} got operands on two devices")


def _is_cuda(place):
    return _on_device(place) if isinstance(place, torch.Tensor) else str(place).startswith("cuda")


def _on_device(value):
    return isinstance(value, torch.Tensor) and hasattr(value.untyped_storage(), "on_device")


def _arrays(value):
    if isinstance(value, list | tuple):
        for part in value:
            yield from _arrays(part)
    elif isinstance(value, torch.Tensor | np.ndarray):
        yield value


def _placed(result, on_device):
    for tensor in _arrays(result) if on_device else ():
        tensor.untyped_storage().on_device = True
    return result
