"""Makes, checks and revokes API keys. Only their digests are stored."""

import hashlib
import secrets
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa
from sqlalchemy import Connection

from nextpick.schemas.keys import Scope
from nextpick_server.core.errors import Conflict, Forbidden, Invalid, NotFound
from nextpick_server.core.sql import Now, one_of
from nextpick_server.core.tables import api_keys
from nextpick_server.store.pools import PoolRecord

_INCLUDES = {
    Scope.READ: {Scope.READ},
    Scope.ANNOTATE: {Scope.ANNOTATE},
    Scope.WRITE: {Scope.READ, Scope.ANNOTATE, Scope.WRITE},
    Scope.ADMIN: set(Scope),
}


@dataclass(frozen=True)
class Caller:
    id: str
    name: str | None
    scopes: frozenset[Scope] = frozenset(Scope)
    pools: Sequence[str] | None = None
    """None allows every pool."""
    annotator: str | None = None
    """The only name that the key may act under."""

    def need(self, *any_of: Scope) -> None:
        if self.scopes.isdisjoint(any_of):
            raise Forbidden("missing_scope", f"This needs a key with the scope {' or '.join(any_of)}.")

    def may_see(self, pool: str) -> bool:
        return self.pools is None or pool in self.pools

    def need_pool(self, pool: str) -> None:
        if not self.may_see(pool):
            raise Forbidden("wrong_pool", f"This key is not for the pool {pool!r}.")

    def acting_as(self, named: str | None) -> str | None:
        """The annotator or reviewer of a request that names this one, or none."""
        if self.annotator is not None and named not in (None, self.annotator):
            raise Forbidden("wrong_annotator", f"This key can act only as {self.annotator!r}, not {named!r}.")
        return named or self.annotator


LOCAL_USER = Caller("local", None)
ADMIN = Caller("admin", "NEXTPICK_ADMIN_KEY")


def digest(secret: str) -> str:
    # A key is 256 random bits, so a slow hash would add nothing.
    return hashlib.sha256(secret.encode()).hexdigest()


def create(
    conn: Connection,
    name: str,
    scopes: Sequence[Scope],
    pools: Sequence[str] | None,
    annotator: str | None = None,
    *,
    same_person: bool = False,
) -> str:
    """Returns the secret, which cannot be had again."""
    if annotator is not None and Scope.ADMIN in scopes:
        detail = "An admin key cannot be tied to an annotator, since it can make other keys."
        raise Invalid("invalid_request", detail, field="annotator")
    if annotator is not None and not same_person:
        _refuse_namesake(conn, annotator, pools)
    key_id = secrets.token_hex(6)
    secret = f"np_{key_id}_{secrets.token_urlsafe(32)}"
    conn.execute(
        api_keys.insert().values(
            id=key_id,
            name=name,
            digest=digest(secret),
            scopes=scopes,
            pools=pools,
            annotator=annotator,
            created_at=Now(),
        )
    )
    return secret


def _refuse_namesake(conn: Connection, annotator: str, pools: Sequence[str] | None) -> None:
    tied = sa.select(api_keys.c.annotator, api_keys.c.pools).where(
        api_keys.c.annotator.is_not(None), api_keys.c.revoked_at.is_(None)
    )
    for name, other in conn.execute(tied).all():
        alike = name.casefold().split() == annotator.casefold().split()
        if alike and (pools is None or other is None or not set(pools).isdisjoint(other)):
            detail = (
                f"{name!r} has a key already, and two people of one name would overwrite each other's "
                "labels. Choose another name, or say with `same_person` that both keys are one person's."
            )
            raise Conflict("annotator_taken", detail, field="annotator", facts={"annotator": name})


def forget_pool(conn: Connection, pool: PoolRecord) -> None:
    """Keys name their pools, and the name of a deleted one may go to a stranger.

    A key that was made ahead of a pool which never got an item goes on waiting for the real one.
    """
    limited = sa.select(api_keys).where(api_keys.c.pools.is_not(None), api_keys.c.revoked_at.is_(None))
    for key in conn.execute(limited.with_for_update()).all():
        if pool.name in key.pools and (pool.version or key.created_at >= pool.created_at):
            kept = [name for name in key.pools if name != pool.name]
            conn.execute(api_keys.update().where(api_keys.c.id == key.id).values(pools=kept))
            if not kept:
                revoke(conn, key.id)


def id_of(given: str) -> str:
    """The id inside a whole key, which may be shown. An id stays as it is."""
    return given.removeprefix("np_").partition("_")[0]


def get(conn: Connection, key_id: str) -> Any:
    return conn.execute(sa.select(api_keys).where(api_keys.c.id == key_id)).first()


def list_all(conn: Connection) -> Sequence[Any]:
    return conn.execute(sa.select(api_keys).order_by(api_keys.c.created_at)).all()


def revoke(conn: Connection, key_id: str) -> None:
    revoked_at = sa.func.coalesce(api_keys.c.revoked_at, Now())
    if not conn.execute(
        api_keys.update().where(api_keys.c.id == key_id).values(revoked_at=revoked_at)
    ).rowcount:
        raise NotFound("key_not_found", f"There is no key with the id {key_id!r}.")


_ANY = sa.select(api_keys.c.id).limit(1)
_LIVE = sa.select(api_keys).where(one_of(api_keys.c.digest, "digests"), api_keys.c.revoked_at.is_(None))


def any_exist(conn: Connection) -> bool:
    """Revoked keys count: revoking the last one must not open the service."""
    return conn.execute(_ANY).first() is not None


def find(conn: Connection, digests: Collection[str]) -> dict[str, Caller]:
    found = {}
    for row in conn.execute(_LIVE, {"digests": digests}):
        scopes = frozenset(included for scope in row.scopes for included in _INCLUDES[Scope(scope)])
        found[row.digest] = Caller(row.id, row.name, scopes, row.pools, row.annotator)
    return found
