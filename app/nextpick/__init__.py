"""Client and command line for the nextpick service."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from nextpick.client import Client
    from nextpick.loading import load
    from nextpick_tools.learner import Learner

__all__ = ["Client", "Learner", "load"]


def __getattr__(name: str) -> Any:
    # The server and the command line import this package too, and need not wait for httpx.
    if name == "Client":
        from nextpick.client import Client

        return Client
    if name == "Learner":
        from nextpick_tools.learner import Learner

        return Learner
    if name == "load":
        from nextpick.loading import load

        return load
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
