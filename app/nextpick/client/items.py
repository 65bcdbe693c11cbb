"""Looking through a pool: its items, its groups, and an annotator's own answers."""

from collections.abc import Iterable, Iterator
from typing import Any

from nextpick.batching import batched
from nextpick.client.connection import Connection, Id, as_conditions, id_list, pool_path
from nextpick.schemas.groups import GroupNamed, Groups
from nextpick.schemas.items import Answer, Item, ItemDetail, ItemFilter, Offered
from nextpick.schemas.jobs import Job
from nextpick.schemas.views import View

_IDS_PER_REQUEST = 20


class ItemCalls(Connection):
    def items(
        self,
        pool: str,
        ids: Iterable[Id] | None = None,
        *,
        with_data: bool = True,
        predictions: bool = False,
        wait: float = 600,
        **conditions: Any,
    ) -> Iterator[Item]:
        """All items, or those of `ids` that the pool knows, if they meet the conditions.

        Those are `q`, `label`, `annotator`, `state`, `group`, `prediction`, `min_confidence`,
        `max_confidence`, `filter` and `job`. Where predictions are needed, it waits for them.
        """
        path, query = pool_path(pool, "/items"), as_conditions(conditions) | {"with_data": with_data}
        if predictions or ItemFilter.model_construct(**conditions).needs_predictions:
            query["predictions"] = True
            self._when_computed(path, query | {"limit": 1}, wait).close()
        if ids is None:
            yield from self._pages(Item, path, **query | {"limit": 1000})
            return
        for some in batched(dict.fromkeys(map(str, id_list(ids))), _IDS_PER_REQUEST):
            yield from self._pages(Item, path, **query | {"id": some})

    def item(self, pool: str, id: Id) -> ItemDetail:
        """One item, with its votes, suggestions and history."""
        return self._call(ItemDetail, "GET", pool_path(pool, "/items/detail"), query={"item": id})

    def answers(self, pool: str, annotator: str) -> Iterator[Answer]:
        """The annotator's own labels that stand, the newest first."""
        return self._pages(Answer, pool_path(pool, "/answers"), annotator=annotator, limit=500)

    def offer(self, pool: str, ids: Iterable[Id], *, relabel: bool = False) -> Offered:
        """Put items at the front of the queue, and forget their skips. `relabel` withdraws their labels."""
        body = {"ids": id_list(ids), "relabel": relabel}
        return self._call(Offered, "POST", pool_path(pool, "/offers"), body)

    def groups(self, pool: str, count: int | None = None, *, wait: float = 600) -> View[Groups]:
        """The pool as groups of like items. By default there are as many as were last asked for."""
        return self._view(View[Groups], pool_path(pool, "/groups"), {"count": count}, wait)

    def name_group(
        self,
        pool: str,
        group: int,
        name: str | None,
        *,
        leave_out: Iterable[Id] = (),
        grouping: str | None = None,
    ) -> GroupNamed:
        """Suggest a class for the group's items. None takes the name back."""
        body = {"name": name, "leave_out": id_list(leave_out), "grouping": grouping}
        return self._call(GroupNamed, "POST", pool_path(pool, f"/groups/{int(group)}/name"), body)

    def start_split(self, pool: str, group: int, *, grouping: str | None = None) -> Job:
        """A job that divides a group in two. `groups` waits for it."""
        return self._call(Job, "POST", pool_path(pool, f"/groups/{int(group)}/split"), {"grouping": grouping})
