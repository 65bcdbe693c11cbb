"""Sends a computation to another worker: our own functions and objects by name, and their arrays.

Unlike a pickle, it can name no code outside the engine and the worker's models.
"""

import io
import json
from functools import cached_property, partial
from importlib import import_module
from types import FunctionType, MethodType
from typing import Any

import numpy as np
import torch
from torch import Tensor

from nextpick_engine.monitor import Monitor

_PACKAGES = ("nextpick_engine.", "nextpick_worker.models.")


class NotSendable(Exception):
    """Such as a lambda, which has no name to be found by."""


def pack(value: Any) -> bytes:
    arrays: dict[str, Any] = {}
    arrays["tree"] = np.frombuffer(json.dumps(_encode(value, arrays)).encode(), np.uint8)
    file = io.BytesIO()
    np.savez(file, **arrays)
    return file.getvalue()


def unpack(content: bytes) -> dict[str, Any]:
    with np.load(io.BytesIO(content), allow_pickle=False) as arrays:
        return dict(arrays)


def rebuild(arrays: dict[str, Any], device: str, monitor: Monitor) -> Any:
    """Tensors go to `device`, and `monitor` takes the place of the sender's."""

    def decode(node: Any) -> Any:
        match node:
            case ["tensor", name]:
                return torch.from_numpy(arrays[name]).to(device)
            case ["array", name]:
                return arrays[name]
            case ["bytes", name]:
                return arrays[name].tobytes()
            case ["monitor"]:
                return monitor
            case ["list" | "tuple" as kind, items]:
                return (list if kind == "list" else tuple)(map(decode, items))
            case ["dict", entries]:
                return {key: decode(item) for key, item in entries.items()}
            case ["function", name]:
                return _find(name)
            case ["method", owner, name]:
                return MethodType(_find(name), decode(owner))
            case ["partial", function, arguments, keywords]:
                return partial(decode(function), *decode(arguments), **decode(keywords))
            case ["object", name, state]:
                made = object.__new__(_find(name))
                vars(made).update(decode(state))
                return made
        return node

    return decode(json.loads(arrays["tree"].tobytes()))


def _encode(value: Any, arrays: dict[str, Any]) -> Any:
    def each(*values: Any) -> list[Any]:
        return [_encode(item, arrays) for item in values]

    def stored(kind: str, array: Any) -> list[str]:
        arrays[name := str(len(arrays))] = array
        return [kind, name]

    match value:
        case None | bool() | int() | float() | str():
            return value
        case Tensor():
            return stored("tensor", value.cpu().numpy())
        case np.ndarray() if not value.dtype.hasobject:
            return stored("array", value)
        case bytes():
            return stored("bytes", np.frombuffer(value, np.uint8))
        case Monitor():
            return ["monitor"]
        case list() | tuple():
            return ["list" if isinstance(value, list) else "tuple", each(*value)]
        case dict():
            return ["dict", dict(zip(value, each(*value.values()), strict=True))]
        case FunctionType():
            return ["function", _name(value)]
        case MethodType():
            return ["method", *each(value.__self__), _name(value.__func__)]
        case partial():
            return ["partial", *each(value.func, value.args, value.keywords)]
    kind = type(value)
    name = _name(kind)
    state = {k: v for k, v in vars(value).items() if not isinstance(getattr(kind, k, None), cached_property)}
    return ["object", name, *each(state)]


def _name(code: Any) -> str:
    name = f"{code.__module__}:{code.__qualname__}"
    if not name.startswith(_PACKAGES) or "<" in name:
        raise NotSendable(name)
    return name


def _find(name: str) -> Any:
    module, _, path = name.partition(":")
    if not module.startswith(_PACKAGES):
        raise NotSendable(name)
    found: Any = import_module(module)
    for step in path.split("."):
        found = vars(found)[step]
    # One of our modules also has the names that it imports.
    if not isinstance(found, FunctionType | type) or _name(found) != name:
        raise NotSendable(name)
    return found
