"""Who is calling, and whether they may."""

import hmac
import re
import time
from contextlib import suppress
from ipaddress import ip_address
from urllib.parse import urlsplit

from starlette.requests import HTTPConnection

from nextpick_server.core.db import Database
from nextpick_server.core.errors import Forbidden, TooMany, Unauthorized
from nextpick_server.core.settings import Settings
from nextpick_server.store import keys
from nextpick_server.store.keys import Caller
from nextpick_server.web.batches import Batches

_FORWARDING = (
    "forwarded",
    "x-forwarded",
    "x-original-",
    "x-real-ip",
    "via",
    "x-client-ip",
    "true-client-ip",
    "cf-connecting-ip",
)


def is_loopback(host: str | None) -> bool:
    with suppress(ValueError):
        return host == "localhost" or ip_address(host or "").is_loopback
    return False


def _host_name(authority: str) -> str | None:
    with suppress(ValueError):
        return urlsplit(f"//{authority}").hostname
    return None


def foreign_trait(request: HTTPConnection, allowed_origins: re.Pattern[str]) -> str | None:
    """What shows that a request does not come from this machine's own user, if anything does.

    A web page can make its visitor's browser call loopback, directly or by rebinding a name of its own.
    """
    host, origin = request.headers.get("host", ""), request.headers.get("origin")
    if not is_loopback(_host_name(host)):
        return "a foreign Host header"
    # A proxy calls from loopback, on behalf of anyone who reaches it.
    if any(name.startswith(_FORWARDING) for name in request.headers):
        return "a proxy's forwarding header"
    if not allowed_origins.fullmatch(origin or ""):
        if origin is not None and origin.partition("://")[2] != host:
            return "a foreign Origin header"
        is_front_page = request.scope["path"] == request.scope.get("root_path", "") + "/"
        if request.headers.get("sec-fetch-site") in ("cross-site", "same-site") and not is_front_page:
            return "another site's page as its source"
    if request.client is not None and not is_loopback(request.client.host):
        return "another machine as its source"
    return None


class Authenticator:
    def __init__(self, db: Database, settings: Settings) -> None:
        self._db = db
        self._admin_digest = settings.admin_key and keys.digest(settings.admin_key.get_secret_value())
        self._has_keys = settings.admin_key is not None
        self._rate = settings.max_requests_per_second
        self._allowances: dict[str, tuple[float, float]] = {}
        self._lookups = Batches()

    def has_keys(self) -> bool:
        """Once true it stays so, because a key is never deleted."""
        if not self._has_keys:
            with self._db.read() as conn:
                self._has_keys = keys.any_exist(conn)
        return self._has_keys

    def refuse_foreign(self, trait: str) -> None:
        if not self.has_keys():
            raise Forbidden(
                "local_only",
                f"With no API key the service is for its own machine, and this request has {trait}. "
                "Make a key with `nextpick keys create`.",
            )

    async def admit(self, authorization: str | None) -> Caller:
        scheme, _, secret = (authorization or "").partition(" ")
        digest = keys.digest(secret.strip()) if scheme.lower() == "bearer" and secret.strip() else None
        if digest and self._admin_digest and hmac.compare_digest(digest, self._admin_digest):
            caller: Caller | None = keys.ADMIN
        elif digest or not self._has_keys:
            # No answer is kept, so a key stops working the moment it is revoked.
            caller = await self._lookups.submit(None, self._identify, digest)
        else:
            caller = None
        if caller is None and digest:
            raise Unauthorized("invalid_key", "The API key is unknown or has been revoked.")
        if caller is None:
            raise Unauthorized("key_required", "Send an API key as `Authorization: Bearer KEY`.")
        self._count(caller)
        return caller

    def _identify(self, digests: list[str | None]) -> list[Caller | None]:
        if not self.has_keys():
            return [keys.LOCAL_USER for _ in digests]
        with self._db.read() as conn:
            found = keys.find(conn, {digest for digest in digests if digest})
        return [found.get(digest or "") for digest in digests]

    def _count(self, caller: Caller) -> None:
        """A token bucket for each key, which holds one second's requests."""
        now = time.monotonic()
        left, then = self._allowances.get(caller.id, (self._rate, now))
        left = min(self._rate, left + (now - then) * self._rate)
        if left < 1:
            raise TooMany("rate_limited", f"A key may make {self._rate:,} requests a second.", retry_after=1)
        self._allowances[caller.id] = (left - 1, now)
