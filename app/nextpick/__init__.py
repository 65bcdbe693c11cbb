"""Client and command line for the nextpick service."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from nextpick.client import Client

__all__ = ["Client"]


def __getattr__(name: str) -> "type[Client]":
    # The server and the command line import this package too, and need not wait for httpx.
    if name == "Client":
        from nextpick.client import Client

        return Client
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
