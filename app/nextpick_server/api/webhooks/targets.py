"""Which URLs the operator lets messages go to. They are parsed by the library that sends them."""

from collections.abc import Sequence

import httpx

from nextpick_server.core.errors import Invalid

_USUAL_PORTS = {"http": 80, "https": 443}


def allowed(url: str, hosts: Sequence[str]) -> httpx.URL:
    """An entry of `hosts` without a port allows the scheme's usual port only."""
    try:
        parsed = httpx.URL(url)
        usable = parsed.scheme in _USUAL_PORTS and parsed.host and not parsed.userinfo
    except (httpx.InvalidURL, ValueError):
        usable = False
    if not usable:
        raise Invalid("invalid_request", "url: must be http or https, with a host and no user.", field="url")
    written = parsed.netloc.decode().lower()
    names = {written} if parsed.port is not None else {written, f"{written}:{_USUAL_PORTS[parsed.scheme]}"}
    if names.isdisjoint(entry.lower() for entry in hosts):
        detail = f"The operator has not put {written} in NEXTPICK_WEBHOOK_HOSTS."
        raise Invalid("host_not_allowed", detail, field="url")
    return parsed


def origin(url: str) -> str:
    parsed = httpx.URL(url)
    return f"{parsed.scheme}://{parsed.netloc.decode()}"
