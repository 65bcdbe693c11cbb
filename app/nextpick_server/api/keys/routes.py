from pydantic import BaseModel, Field

from nextpick_server.store.keys import Scope
from nextpick_server.web.call import AsAnyone
from nextpick_server.web.route import guarded_router

router = guarded_router("keys")


class Key(BaseModel):
    name: str | None = Field(description="Null while the service has no keys.")
    scopes: list[Scope] = Field(description="With those that they include.")
    pools: list[str] | None = Field(description="Null allows every pool.")


@router.get("/keys/current")
def current_key(call: AsAnyone) -> Key:
    """What the key of this request may do."""
    caller = call.caller
    pools = None if caller.pools is None else list(caller.pools)
    return Key(name=caller.name, scopes=[scope for scope in Scope if scope in caller.scopes], pools=pools)
