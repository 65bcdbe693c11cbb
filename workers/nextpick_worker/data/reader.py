"""The one way in which a job reads its pool. It speaks of rows, and keeps keys and tables to itself."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from typing import Any, Concatenate, ParamSpec, TypeVar

import numpy as np
import sqlalchemy as sa
from numpy.typing import NDArray
from sqlalchemy import Connection

from nextpick.inference import Card, OnnxModel
from nextpick_engine.monitor import Monitor
from nextpick_engine.pool import Floats, Mask, Rows
from nextpick_server.core import tables
from nextpick_server.core.db import Database
from nextpick_server.core.sql import bulk_select
from nextpick_server.core.tables import item_facts, item_states, label_events, offers, picks, snapshots
from nextpick_server.store import class_history, layers, models, past_labels, suggestions
from nextpick_server.store import embedding_runs as run_store
from nextpick_server.store import items as item_store
from nextpick_server.store import picks as pick_store
from nextpick_server.store.embedding_runs import Seen
from nextpick_server.store.layers import Layer
from nextpick_server.store.pools import PoolRecord
from nextpick_worker.data import label_cache, metadata
from nextpick_worker.data.cache import Cache, LayerCopy
from nextpick_worker.data.labels import Labels, Suggested, encode

P = ParamSpec("P")
T = TypeVar("T")

_PAGE_ROWS = 5_000
_DATA_CHARACTERS = 8 * 2**20


@dataclass
class PoolReader:
    """Arrays, items and labels are those of the versions in `pool`, whatever has happened since."""

    pool: PoolRecord
    _db: Database
    _cache: Cache
    _monitor: Monitor

    def query(
        self, function: Callable[Concatenate[Connection, P], T], *args: P.args, **options: P.kwargs
    ) -> T:
        """Calls one of the store's functions in a reading transaction of its own. It must be no generator."""
        with self._db.read() as conn:
            return function(conn, *args, **options)

    @cached_property
    def layers(self) -> dict[str, Layer]:
        return self.query(layers.current, self.pool.id, self.pool.version)

    @cached_property
    def present(self) -> Mask:
        """For each row, whether its item is in the pool."""
        return self.query(item_store.present, self.pool)

    @cached_property
    def population(self) -> Mask:
        """For each row, whether its item is in the pool and within the pool's filter."""
        conditions = self.pool.settings.model_dump()["filter"] or {}
        return self.present & metadata.passing(self.columns(conditions), conditions, self.pool.row_count)

    def copy_of(self, kind: str) -> LayerCopy:
        """The worker's copy of the layer of that kind, which the pool must have."""
        return self._cache.get(self.layers[kind], self.pool.version, self.pool.row_count, self._monitor)

    def scalars(self, kind: str) -> Floats | None:
        """A number for each row, or NaN for an item that has none."""
        if kind not in self.layers:
            return None
        copy, size = self.copy_of(kind), self.pool.row_count
        return np.where(copy.has(size), copy.dense(size), np.float32("nan"))

    def ids(self, rows: Iterable[int]) -> dict[int, str]:
        return self._by_row(self.query(item_store.find_ids, self._keys(rows)))

    def data(self, rows: Iterable[int]) -> dict[int, Any]:
        """The data of those rows that have any. It may be a whole image, so ask for few at a time."""
        return self._by_row(self.query(item_store.facts, "data", self.pool.version, self._keys(rows)))

    def data_in_groups(self, rows: Sequence[int] | Rows) -> Iterator[list[Any]]:
        """The data of each row in order, or None, a few megabytes at a time."""
        for page in np.split(np.asarray(rows, np.int64), range(_PAGE_ROWS, len(rows), _PAGE_ROWS)):
            self._monitor.tick()
            keys = self._keys(page)
            lengths = self.query(item_store.fact_lengths, "data", self.pool.version, keys)
            ends = np.cumsum([lengths.get(key, 0) for key in keys])
            for group in np.split(page, np.flatnonzero(np.diff(ends // _DATA_CHARACTERS)) + 1):
                found = self.data(group)
                yield [found.get(row) for row in group.tolist()]

    def each_data(self, rows: Sequence[int] | Rows) -> Iterator[Any]:
        return chain.from_iterable(self.data_in_groups(rows))

    def columns(self, fields: Iterable[str]) -> dict[str, metadata.Column]:
        """Some fields of the items' metadata."""
        return metadata.as_columns(self._metadata(), fields, self.pool.row_count)

    def _metadata(self) -> Iterator[tuple[list[int], list[dict[str, Any]]]]:
        pool, fact = self.pool, item_facts.c
        for start in range(0, pool.row_count, _PAGE_ROWS):
            self._monitor.tick(start / pool.row_count)
            keys = fact.key.between(pool.first_key + start, pool.first_key + start + _PAGE_ROWS - 1)
            query = sa.select(fact.key, fact.value).where(
                fact.field == "metadata", keys, item_store.holds_at(item_facts, pool.version)
            )
            found = self.query(bulk_select, query)
            objects = json.loads(f"[{','.join(text for _, text in found)}]")
            yield [key - pool.first_key for key, _ in found], objects

    @cached_property
    def labels(self) -> Labels:
        pool, state = self.pool, item_states.c
        with self._db.read() as conn:
            by_key = label_cache.consensus(self._db, conn, pool)
            known = self._known(state.key)
            idle = bulk_select(
                conn, sa.select(state.key, state.retired).where(known, state.retired | (state.votes == 0))
            )
            picked = sa.select(picks.c.key, picks.c.arm).where(pool.owns(picks.c.key))
            if not pool.settings.holdout_in_effect:
                picked = picked.where(picks.c.arm != "active")
            arms = {key - pool.first_key: arm for key, arm in bulk_select(conn, picked)}
        rows = np.array([key for key, _ in idle], np.int64) - pool.first_key
        retired = np.array([flag for _, flag in idle], bool)
        return Labels(self._by_row(by_key), rows[retired], rows[~retired], arms, pool.row_count)

    def first_labels(self) -> tuple[Rows, NDArray[Any]]:
        """By row: the label version of its first label, which no correction moves, and what picked it."""
        pool, event, state = self.pool, label_events.c, item_states.c
        first = sa.select(sa.func.min(event.since)).where(event.key == state.key).scalar_subquery()
        query = sa.select(state.key, first, state.origin["strategy"].as_string()).where(
            self._known(state.key)
        )
        versions, strategies = np.zeros(pool.row_count, np.int64), np.full(pool.row_count, None, object)
        with self._db.read() as conn:
            for key, version, strategy in conn.execute(query):
                versions[key - pool.first_key], strategies[key - pool.first_key] = version or 0, strategy
        return versions, strategies

    def labels_at(self, version: int, rows: Iterable[int]) -> dict[int, Any]:
        """The rows' labels at that label version, with the classes' names of that time."""
        then = replace(self.pool, label_version=version)
        return self._by_row(self.query(past_labels.consensus_at, then, self._keys(rows)))

    def corrected_since(self, version: int) -> Rows:
        """The rows with a newer review, expert's answer, second opinion or retraction. No import is one."""
        event, experts = label_events.c, self.pool.settings.experts
        is_checked = event.final | event.further | event.annotator.in_(experts) | event.label.is_(None)
        newer = (event.pool_id == self.pool.id) & (event.since > version)
        return self._rows(event.key, newer, is_checked, event.snapshot.is_(None))

    def rewritten_since(self, version: int) -> Rows:
        """The rows whose data is newer than that version of the pool."""
        fact, now = item_facts.c, item_store.holds_at(item_facts, self.pool.version)
        return np.sort(self._rows(fact.key, fact.field == "data", fact.since > version, now))

    def renamed_since(self, epoch: int) -> dict[str, str]:
        return self.query(class_history.renamed_since, self.pool, epoch)

    def labelled_count_at(self, version: int) -> int:
        query = sa.select(snapshots.c.labelled_count).where(
            snapshots.c.pool_id == self.pool.id, snapshots.c.version == version
        )
        return int(self._integers(query).item())

    def incomplete_and_skipped(self) -> Mask:
        """Two masks, as things are now: lacks some of its labels, and has been skipped by someone."""
        masks = np.zeros((2, self.pool.row_count), bool)
        masks[0, self._rows(item_states.c.key, ~item_states.c.complete)] = True
        masks[1, self._rows(tables.skips.c.key)] = True
        return masks

    def arrivals(self) -> Rows:
        """In order, the first row of each upload that added items to those that the pool had."""
        first = snapshots.c.first_row
        query = sa.select(first).where(
            snapshots.c.pool_id == self.pool.id, first.between(1, self.pool.row_count - 1)
        )
        return np.sort(self._integers(query.distinct()))

    def front_of_queue(self, count: int) -> Rows:
        """The first rows on offer now that nobody has labelled."""
        query = sa.select(offers.c.key).where(offers.c.pool_id == self.pool.id, ~offers.c.voted)
        return self._integers(query.order_by(offers.c.position).limit(count)) - self.pool.first_key

    def suggestions(self) -> Suggested:
        """The suggestions for the items in the pool, as they are now."""
        pool = self.pool
        known = self._known(tables.suggestions.c.key)
        with self._db.read() as conn:
            found = sorted(suggestions.find(conn, pool, known), key=lambda one: one[:2])
        labels = encode(pool.task.name, [one.label for one in found], pool.classes)
        suggested = Suggested(
            np.array([one.key for one in found], np.int64) - pool.first_key,
            np.zeros(0) if labels is None else labels,
            np.array([one.confidence for one in found], np.float32),
            np.array([one.source for one in found], object),
        )
        return suggested[self.present[suggested.rows]]

    def source_errors(self) -> dict[str, list[int]]:
        """By source, the rows in the pool for which its answer was no label."""
        found: dict[str, list[int]] = {}
        with self._db.read() as conn:
            for one in suggestions.with_errors(conn, self.pool, self._known(tables.suggestions.c.key)):
                if one.error is not None and self.present[row := one.key - self.pool.first_key]:
                    found.setdefault(one.source, []).append(row)
        return found

    def drawn_at_random(self) -> Mask:
        """The rows that the holdout, the control or an audit has drawn."""
        drawn = np.zeros(self.pool.row_count, bool)
        with self._db.read() as conn:
            # A label keeps its origin when its item is picked again.
            for table in (picks, item_states):
                query = sa.select(table.c.key, table.c.origin).where(self._known(table.c.key))
                for key, origin in conn.execute(query):
                    drawn[key - self.pool.first_key] |= bool(origin) and pick_store.is_random_sample(origin)
        return drawn

    def recent_model(self, lag: int) -> tuple[int, OnnxModel] | None:
        """The newest model with its version, if it fits the vectors and has missed at most `lag` labels."""
        pool, layer = self.pool, self.layers.get("embedding")
        with self._db.read() as conn:
            model = models.newest(conn, pool)
            if model is None or layer is None or model.layer_id != layer.id:
                return None
            same_classes = set(model.card["classes"]) == set(pool.classes)
            if pool.label_version - model.label_version > lag or not same_classes:
                return None
            content = models.onnx(conn, model)
        return model.version, OnnxModel(content, Card.model_validate(model.card))

    def layer(self, layer_id: int) -> Layer:
        (layer,) = self.query(layers.find, tables.layers.c.id == layer_id)
        return layer

    def embedding_run(self) -> Any:
        """The pool's embedding run as it is now, or None if it has none."""
        return self.query(run_store.get, self.pool)

    def due_to_embed(self, layer_id: int | None, rows: Sequence[int]) -> list[Seen]:
        first = self.pool.first_key
        keys = range(first + rows.start, first + rows.stop) if isinstance(rows, range) else self._keys(rows)
        return self.query(run_store.due, self.pool, layer_id, keys)

    def _known(self, key: sa.ColumnElement[int]) -> sa.ColumnElement[bool]:
        return key.between(self.pool.first_key, self.pool.first_key + self.pool.row_count - 1)

    def _rows(self, key: sa.ColumnElement[int], *where: sa.ColumnElement[bool]) -> Rows:
        return self._integers(sa.select(key).where(self._known(key), *where)) - self.pool.first_key

    def _integers(self, query: sa.Select[int]) -> Rows:
        return np.array([one for (one,) in self.query(bulk_select, query)], np.int64)

    def _keys(self, rows: Iterable[int]) -> list[int]:
        return [self.pool.first_key + int(row) for row in rows]

    def _by_row(self, by_key: dict[int, Any]) -> dict[int, Any]:
        first = self.pool.first_key
        return {key - first: value for key, value in by_key.items()}
