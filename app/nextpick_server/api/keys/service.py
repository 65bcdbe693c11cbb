"""Lets an admin hand out keys and take them back, within the pools of their own key."""

from sqlalchemy import Connection

from nextpick.schemas.fields import Page
from nextpick.schemas.keys import KeyIn, NewKey, Scope, StoredKey
from nextpick_server.core.errors import Conflict, Forbidden, NotFound
from nextpick_server.store import idempotency
from nextpick_server.store import keys as key_store
from nextpick_server.store.idempotency import Receipt
from nextpick_server.store.keys import LOCAL_USER, Caller


def _reaches(caller: Caller, pools: list[str] | None) -> bool:
    return caller.pools is None or (pools is not None and all(map(caller.may_see, pools)))


def create(conn: Connection, caller: Caller, body: KeyIn, receipt: Receipt | None) -> NewKey:
    if not _reaches(caller, body.pools):
        raise Forbidden("wrong_pool", "A key can make keys only for its own pools.", field="pools")
    if caller is LOCAL_USER and (Scope.ADMIN not in body.scopes or body.pools is not None):
        raise Conflict(
            "admin_key_first",
            "From the first key on, every request needs one, so this key would lock you out. "
            "First make your own, with the scope admin and for every pool, and send this request with it.",
        )
    secret = None

    def store(conn: Connection) -> StoredKey:
        nonlocal secret
        secret = key_store.create(
            conn, body.name, body.scopes, body.pools, body.annotator, same_person=body.same_person
        )
        return StoredKey(**key_store.get(conn, key_store.id_of(secret))._mapping)

    # The secret stays out of the stored answer, so a retry cannot be given it.
    key = idempotency.once(conn, receipt, StoredKey, store)
    if secret is None:
        raise Conflict(
            "key_already_made",
            f"This request made the key {key.id}, whose secret is shown once. Revoke it and make another.",
        )
    return NewKey(**dict(key), secret=secret)


def list_keys(conn: Connection, caller: Caller) -> Page[StoredKey]:
    keys = [StoredKey(**row._mapping) for row in key_store.list_all(conn)]
    return Page(data=[key for key in keys if _reaches(caller, key.pools)])


def revoke(conn: Connection, caller: Caller, key_id: str) -> None:
    row = key_store.get(conn, key_id)
    if row is None or not _reaches(caller, row.pools):
        raise NotFound("key_not_found", "There is no key with this id.")
    if key_id == caller.id:
        raise Conflict("own_key", "Revoking the key that you use would lock you out. Do it with another one.")
    key_store.revoke(conn, key_id)
