"""API keys, for an admin."""

from collections.abc import Iterable
from urllib.parse import quote

from nextpick.client.connection import Connection
from nextpick.schemas.keys import NewKey, StoredKey


class KeyCalls(Connection):
    def create_key(
        self,
        name: str,
        scopes: Iterable[str],
        *,
        pools: Iterable[str] | None = None,
        annotator: str | None = None,
        any_annotator: bool = False,
        same_person: bool = False,
    ) -> NewKey:
        """Its `secret` is given this once. A key with an `annotator` can act under no other name.

        A key that may annotate but not write is tied to `name`, unless `any_annotator` is set. A second key
        for one annotator needs `same_person`.

        A service's first key must be an admin's. From then on, every client needs a key.
        """
        body = {"name": name, "scopes": scopes, "pools": pools, "same_person": same_person}
        if annotator is not None or any_annotator:
            body["annotator"] = annotator
        return self._call(NewKey, "POST", "/keys", body)

    def keys(self) -> list[StoredKey]:
        return list(self._pages(StoredKey, "/keys"))

    def revoke_key(self, key_id: str) -> None:
        self._send("DELETE", f"/keys/{quote(key_id, safe='')}")
