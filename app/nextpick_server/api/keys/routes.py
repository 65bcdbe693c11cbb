from typing import Annotated

from fastapi import Path

from nextpick.schemas.fields import Page
from nextpick.schemas.keys import Key, KeyIn, NewKey, Scope, StoredKey
from nextpick_server.api.keys import service
from nextpick_server.store.keys import ADMIN, LOCAL_USER
from nextpick_server.web.call import AsAdmin, AsAnyone
from nextpick_server.web.route import guarded_router

router = guarded_router("keys")

KeyId = Annotated[str, Path(pattern=r"^[0-9a-f]{12}$", examples=["0123456789ab"])]


@router.get("/keys/current")
def current_key(call: AsAnyone) -> Key:
    """What the key of this request may do."""
    caller = call.caller
    pools = None if caller.pools is None else list(caller.pools)
    key_id = None if caller in (ADMIN, LOCAL_USER) else caller.id
    scopes = [scope for scope in Scope if scope in caller.scopes]
    return Key(name=caller.name, scopes=scopes, pools=pools, id=key_id, annotator=caller.annotator)


@router.post("/keys", status_code=201)
def create_key(body: KeyIn, call: AsAdmin) -> NewKey:
    """Make a key, as for inviting an annotator. A service's first key must be an admin's, for every pool."""
    with call.db.write() as conn:
        return service.create(conn, call.caller, body, call.receipt)


@router.get("/keys")
def list_keys(call: AsAdmin) -> Page[StoredKey]:
    """The stored keys, oldest first and without their secrets."""
    return call.look(service.list_keys, call.caller)


@router.delete("/keys/{key_id}", status_code=204)
def revoke_key(key_id: KeyId, call: AsAdmin) -> None:
    """Make a key useless from the next request on. The labels that it sent stay."""
    call.write(service.revoke, call.caller, key_id)
