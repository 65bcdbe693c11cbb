"""Client and command line for the nextpick service."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from nextpick.client import Client
    from nextpick.loading import load
    from nextpick_tools.learner import Learner

__all__ = ["Client", "Learner", "load"]
_HOMES = {"Client": "nextpick.client", "Learner": "nextpick_tools.learner", "load": "nextpick.loading"}

# These libraries report to their makers unless they are told not to, and read this once, at their import.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
# transformers would ask the hub to convert a model whose weights are pickled.
os.environ.setdefault("DISABLE_SAFETENSORS_CONVERSION", "1")


def __getattr__(name: str) -> Any:
    # The server and the command line import this package too, and need not wait for httpx.
    if name in _HOMES:
        return getattr(import_module(_HOMES[name]), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
