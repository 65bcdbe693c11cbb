"""The service applies a request whole or not at all, and one bad entry must not hold up the others."""

from collections.abc import Callable
from typing import Any, TypeVar

from nextpick.batching import batched
from nextpick.client.errors import Invalid

Entry = dict[str, Any]
T = TypeVar("T")

_PER_REQUEST = 1000


def send_leniently(
    entries: list[Entry],
    send: Callable[[list[Entry]], T],
    on_refusal: Callable[[Invalid], None] | None = None,
) -> list[tuple[list[Entry], T]]:
    """Gives the entries and the answer of each request that succeeded.

    An entry whose item has been erased meanwhile is left out. So is one that is refused for another reason,
    if there is an `on_refusal` to tell.
    """
    sent = []
    for some in batched(entries, _PER_REQUEST):
        while some:
            try:
                sent.append((some, send(some)))
                break
            except Invalid as refusal:
                others = [entry for entry in some if entry["id"] != refusal.item]
                if len(others) == len(some):
                    raise
                if refusal.code != "unknown_item":
                    if on_refusal is None:
                        raise
                    on_refusal(refusal)
                some = others
    return sent
