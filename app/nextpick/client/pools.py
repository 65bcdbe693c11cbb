"""Pools, their classes and their items."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Literal, TypedDict, Unpack

from nextpick.client.connection import Id, given, id_list, pool_path
from nextpick.client.items import ItemCalls
from nextpick.schemas.embedding import SkippedItem
from nextpick.schemas.items import Erasure
from nextpick.schemas.pools import Pool
from nextpick.schemas.webhooks import Webhook

_ERASURE_SECONDS = 3600


class PoolSettings(TypedDict, total=False):
    task: str
    classes: Iterable[str | int]
    strategy: str
    params: Mapping[str, Any]
    batch_size: int
    auto_select: bool
    lease_seconds: float
    max_skips: int
    labels_per_item: int
    experts: Iterable[str]
    open_classes: bool
    class_descriptions: Mapping[str, str]
    guidelines: str
    probability_source: Literal["auto", "caller", "head"]
    stale_share: float
    filter: Mapping[str, Any] | None
    queue: str
    holdout_share: float
    control_share: float
    seed: int
    goal: Mapping[str, Any] | None
    embedder: str | None
    pretrained_model: str | None
    box_unit: Literal["pixels", "fraction", "percent"] | None


class PoolCalls(ItemCalls):
    def put_pool(self, pool: str, **settings: Unpack[PoolSettings]) -> Pool:
        """Create a pool, or change the settings given of one that exists."""
        return self._call(Pool, "PUT", pool_path(pool), settings)

    def update_pool(self, pool: str, **settings: Unpack[PoolSettings]) -> Pool:
        return self._call(Pool, "PATCH", pool_path(pool), settings)

    def pool(self, pool: str) -> Pool:
        return self._call(Pool, "GET", pool_path(pool))

    def pools(self) -> Iterator[Pool]:
        return self._pages(Pool, "/pools")

    def delete_pool(self, pool: str) -> None:
        """Delete a pool with its items, labels and jobs, for good."""
        self._send("DELETE", pool_path(pool), patience=_ERASURE_SECONDS)

    def change_classes(
        self, pool: str, *, add: Iterable[str] = (), rename: Mapping[str, str] | None = None
    ) -> Pool:
        """Classes that are renamed to one name are merged. Labels follow."""
        body = {"add": add, "rename": rename or {}}
        return self._call(Pool, "POST", pool_path(pool, "/classes"), body)

    def not_embedded(self, pool: str) -> Iterator[SkippedItem]:
        """The items that the embedder skipped, such as broken images."""
        return self._pages(SkippedItem, pool_path(pool, "/embedding/skipped"), limit=1000)

    def retry_embedding(self, pool: str) -> Pool:
        """Try the skipped items again, or a run that failed."""
        return self._call(Pool, "POST", pool_path(pool, "/embedding/retry"))

    def renew_embedding(self, pool: str) -> Pool:
        """Embed all items again as a new pool's would be, so that texts that were cut are read whole."""
        return self._call(Pool, "POST", pool_path(pool, "/embedding/renew"))

    def erase(self, pool: str, ids: Iterable[Id]) -> Erasure:
        """Remove items with their data, vectors and labels for good. Later uploads leave them out."""
        body = {"ids": id_list(ids)}
        return self._call(Erasure, "POST", pool_path(pool, "/erasures"), body, patience=_ERASURE_SECONDS)

    def put_webhook(
        self,
        pool: str,
        url: str,
        secret: str,
        *,
        states: Iterable[str] | None = None,
        kinds: Iterable[str] | None = None,
        events: Iterable[str] | None = None,
    ) -> Webhook:
        """Have a signed message posted to `url` when a job ends, and for `goal.ended` and `model.live`."""
        body = given({"url": url, "secret": secret, "states": states, "kinds": kinds, "events": events})
        return self._call(Webhook, "PUT", pool_path(pool, "/webhook"), body)

    def webhook(self, pool: str) -> Webhook:
        return self._call(Webhook, "GET", pool_path(pool, "/webhook"))

    def delete_webhook(self, pool: str) -> None:
        self._send("DELETE", pool_path(pool, "/webhook"))
