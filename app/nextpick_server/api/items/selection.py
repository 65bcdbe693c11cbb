"""Finds the items that meet a filter.

The pool is read in windows of keys that grow, so a common condition fills a page from the first, and a rare
one costs one pass. Each condition narrows a window with a query on one table. One query for all would leave
the order of the joins to statistics, which are stale just after an upload.
"""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial, reduce
from typing import Any

import numpy as np
import sqlalchemy as sa
from numpy.typing import NDArray
from sqlalchemy import ColumnElement, Connection

from nextpick.schemas.items import ItemFilter, conditions_in
from nextpick_server.api.items import content
from nextpick_server.api.review.votes import disputed_among
from nextpick_server.core import tables
from nextpick_server.core.errors import Conflict, Invalid, NotFound
from nextpick_server.core.sql import among, bulk_select, json_text, select_columns
from nextpick_server.core.tables import item_facts, item_states, items, jobs, label_events, results, skips
from nextpick_server.store import items as item_store
from nextpick_server.store import machine_labels
from nextpick_server.store.label_history import CURRENT
from nextpick_server.store.machine_labels import AuditRecord
from nextpick_server.store.picks import blind_among
from nextpick_server.store.pools import PoolRecord
from nextpick_server.store.predictions import Predictions
from nextpick_server.work import groups, views

Keys = NDArray[np.int64]
"""Ascending."""
Step = Callable[[Keys], Keys]

_FIRST_WINDOW, _LARGEST_WINDOW = 1024, 65_536
_JUDGED_AT_ONCE = 1024
_DENSE = 8
"""Reading a range is faster than finding each key, once one key in so many is wanted."""
_VOTED = item_states.c.votes > 0


def _keys(some: Any) -> Keys:
    return np.unique(np.fromiter(some, np.int64))


def _only(keys: Keys, wanted: Keys) -> Keys:
    return keys[np.isin(keys, wanted)]


@dataclass
class Selection:
    conn: Connection
    pool: PoolRecord
    filter: ItemFilter
    predictions: Predictions | None = None
    """Needed if the filter is about them."""

    def batches(self, start: int = 0) -> Iterator[Keys]:
        """The matching keys from that row on."""
        sifting, judging = self._steps()
        for window in self._windows(start):
            sifted = self._narrow(window, sifting)
            for at in range(0, len(sifted), _JUDGED_AT_ONCE):
                yield self._narrow(sifted[at : at + _JUDGED_AT_ONCE], judging)

    def all(self) -> Keys:
        return np.concatenate([np.zeros(0, np.int64), *self.batches()])

    def page(self, cursor: int, limit: int) -> list[tuple[int, int]]:
        """Up to `limit` keys, each with the cursor that follows it. A job's results keep their order."""
        if self.filter.job is not None:
            matching = set(self.all().tolist())
            ranked = [(key, after) for after, key in enumerate(self._results, 1) if key in matching]
            return [(key, after) for key, after in ranked if after > cursor][:limit]
        found: list[int] = []
        for batch in self.batches(cursor):
            found += batch.tolist()
            if len(found) >= limit:
                break
        return [(key, key - self.pool.first_key + 1) for key in found[:limit]]

    @staticmethod
    def _narrow(keys: Keys, steps: list[Step]) -> Keys:
        for step in steps:
            keys = step(keys) if len(keys) else keys
        return keys

    def _windows(self, start: int) -> Iterator[Keys]:
        known = list(self._known_sets())
        first, end = self.pool.first_key + start, self.pool.first_key + self.pool.row_count
        allowed = reduce(_only, known) if known else None
        allowed = None if allowed is None else allowed[(allowed >= first) & (allowed < end)]
        at, size, count = 0, _FIRST_WINDOW, end - first if allowed is None else len(allowed)
        while at < count:
            stop = min(at + size, count)
            yield np.arange(first + at, first + stop) if allowed is None else allowed[at:stop]
            at, size = stop, min(4 * size, _LARGEST_WINDOW)

    def _known_sets(self) -> Iterator[Keys]:
        """What the conditions allow that need no pass over a table."""
        conn, pool, given = self.conn, self.pool, self.filter
        if given.id:
            yield _keys(item_store.find_keys(conn, pool.id, given.id).values())
        if given.job is not None:
            yield _keys(self._results)
        if given.group is not None:
            yield pool.first_key + groups.require(conn, pool).rows_of(given.group)
        if given.region is not None:
            yield pool.first_key + self._in_region(given.region)
        if given.needs_predictions:
            assert self.predictions is not None
            bounds = given.min_confidence, given.max_confidence
            yield pool.first_key + self.predictions.rows_with(given.prediction, *bounds)

    @cached_property
    def _results(self) -> list[int]:
        own = sa.select(jobs.c.seq).where(jobs.c.id == self.filter.job, jobs.c.pool_id == self.pool.id)
        if (seq := self.conn.scalar(own)) is None:
            raise NotFound("job_not_found", f"The pool has no job {self.filter.job!r}.")
        ranked = sa.select(results.c.key).where(results.c.job_seq == seq).order_by(results.c.rank)
        return list(self.conn.scalars(ranked))

    def _in_region(self, region: str) -> Keys:
        if (found := views.last_result(self.conn, self.pool, "map")) is None:
            raise Conflict("no_results", "The pool has no map yet. Ask for its map first.")
        (left, top), (right, bottom) = np.sort(np.array(region.split(","), float).reshape(2, 2), axis=0)
        points = found[1]["points"].items()
        return _keys(int(row) for row, at in points if left <= at["x"] <= right and top <= at["y"] <= bottom)

    def _steps(self) -> tuple[list[Step], list[Step]]:
        """Those that the database takes alone, the likeliest to be selective first, and those that parse."""
        given, event = self.filter, label_events.c
        sifting: list[Step] = []
        judging: list[Step] = []
        if given.state in ("machine", "skipped", "disputed"):
            step = {"machine": self._by_machine, "skipped": self._skipped, "disputed": self._disputed}
            sifting.append(step[given.state])
        if given.annotator is not None and given.state != "skipped":
            sifting.append(partial(self._having, event.key, [event.annotator == given.annotator, CURRENT]))
        if given.label is not None:
            sifting.append(partial(self._labelled_as, given.label))
        if words := content.words_in(given.q or ""):
            tests = [content.may_have_word(self.conn, word) for word in words]
            sifting.append(partial(self._having, item_facts.c.key, [*self._fact("data"), *tests]))
            judging.append(partial(self._judged, "data", partial(content.has_words, words)))
        if conditions := conditions_in(given.filter or "{}"):
            if tests := content.may_meet(self.conn, conditions):
                sifting.append(partial(self._having, item_facts.c.key, [*self._fact("metadata"), *tests]))
            judging.append(partial(self._judged, "metadata", partial(content.meets, conditions)))
        if given.state == "labelled":
            sifting.append(partial(self._having, item_states.c.key, [_VOTED]))
        elif given.state == "unlabelled":
            sifting.append(self._unlabelled)
        if given.needs_predictions:
            judging.append(lambda keys: np.setdiff1d(keys, _keys(blind_among(self.conn, keys.tolist()))))
        # An erased item leaves a gap.
        return sifting, [*judging, partial(self._having, items.c.key, [])]

    def _within(self, column: ColumnElement[int], keys: Keys) -> ColumnElement[bool]:
        """It may let others through. Given a long list alone, Postgres reads all of a new pool."""
        between = column.between(int(keys[0]), int(keys[-1]))
        is_dense = keys[-1] - keys[0] < _DENSE * len(keys)
        return between if is_dense else between & among(column, keys.tolist())

    def _having(self, column: ColumnElement[int], where: list[ColumnElement[bool]], keys: Keys) -> Keys:
        (found,) = select_columns(self.conn, sa.select(column).where(self._within(column, keys), *where))
        return _only(keys, np.array(found, np.int64))

    def _lacking(self, column: ColumnElement[int], where: list[ColumnElement[bool]], keys: Keys) -> Keys:
        return keys[~np.isin(keys, self._having(column, where, keys))] if len(keys) else keys

    def _fact(self, field: str) -> list[ColumnElement[bool]]:
        return [item_facts.c.field == field, item_store.holds_at(item_facts, self.pool.version)]

    def _judged(self, field: str, passes: Callable[[Any], bool], keys: Keys) -> Keys:
        fact = item_facts.c

        def read(column: ColumnElement[Any], some: Keys) -> dict[int, Any]:
            query = sa.select(fact.key, column).where(*self._fact(field), self._within(fact.key, some))
            return dict(bulk_select(self.conn, query))

        lengths = read(sa.func.length(fact.value), keys)
        kept: list[int] = []
        for run in item_store.runs(keys.tolist(), [lengths], item_store.RUN_CHARACTERS):
            texts = read(fact.value, _keys(run))
            kept += (key for key in run if passes(json.loads(texts.get(key, "{}"))))
        return _keys(kept)

    @cached_property
    def _audit(self) -> AuditRecord | None:
        return machine_labels.certified(self.conn, self.pool)

    def _by_machine(self, keys: Keys, name: str | None = None) -> Keys:
        if (audit := self._audit) is None:
            return keys[:0]
        answer, where = tables.machine_labels.c, [machine_labels.given(self.pool, audit)]
        if name is not None:
            named = [at for at, label in enumerate(audit.labels) if name in self.pool.task.classes_of(label)]
            where.append(among(answer.label_index, named))
        return self._having(answer.key, where, keys)

    def _skipped(self, keys: Keys) -> Keys:
        who = [] if self.filter.annotator is None else [skips.c.annotator == self.filter.annotator]
        return self._unlabelled(self._having(skips.c.key, who, keys))

    def _unlabelled(self, keys: Keys) -> Keys:
        keys = self._lacking(item_states.c.key, [_VOTED], keys)
        keys = self._lacking(item_facts.c.key, self._fact("absent"), keys)
        return keys[~np.isin(keys, self._by_machine(keys))] if len(keys) else keys

    def _disputed(self, keys: Keys) -> Keys:
        several = self._having(item_states.c.key, [item_states.c.votes > 1], keys)
        return _keys(disputed_among(self.conn, self.pool, several.tolist()))

    def _labelled_as(self, name: str, keys: Keys) -> Keys:
        task, key, text = self.pool.task, item_states.c.key, sa.cast(item_states.c.label, sa.Text)
        if not task.has_classes:
            raise Invalid("invalid_request", "A regression pool has no classes.", field="label")
        if task.label == "class":
            by_people = self._having(key, [text == json_text(name)], keys)
        else:
            sifted = sa.select(key, text).where(self._within(key, keys), content.may_name(text, name))
            found = bulk_select(self.conn, sifted)
            by_people = _only(
                keys, _keys(k for k, label in found if name in task.classes_of(json.loads(label)))
            )
        return np.union1d(by_people, self._by_machine(keys, name))
