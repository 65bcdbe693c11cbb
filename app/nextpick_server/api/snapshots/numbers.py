"""Checks a snapshot's numbers against the pool, and stages them in layers."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection

from nextpick.formats.batch import Batch
from nextpick.formats.limits import check_limit
from nextpick_server.core.errors import Invalid, invalid_item
from nextpick_server.store import items as item_store
from nextpick_server.store import layers
from nextpick_server.store.layers import BY_CLASS, Chunk, Layer
from nextpick_server.store.pools import PoolRecord
from nextpick_server.work.embedding.models import AUTO

FOR_EVERY_TASK = frozenset({"embedding", "score", "cost"})
# Wide enough for probabilities that went through float16 or were rounded to two decimals.
SUM_TOLERANCE = 0.03
_ITEM_BYTES = 2**27
"""Of one item's grid or boxes, once they have a column for each of the pool's classes."""


@dataclass
class _Target:
    layer: Layer
    replaces: Layer | None
    first_item: str


class Numbers:
    def __init__(
        self, conn: Connection, pool: PoolRecord, classes: list[str] | None, space: str | None
    ) -> None:
        self.pool = pool
        self._version = pool.version + 1
        """The one that is being staged."""
        self.warnings: dict[str, str] = {}
        self.classes = classes
        """The names of the probability columns, once known."""
        self.embedded_rows: list[NDArray[np.int64]] = []
        self._space = space
        self._names_embedder = pool.settings.embedder not in (None, AUTO)
        self._old = layers.current(conn, pool.id, pool.version)
        self._targets: dict[str, _Target] = {}
        self._empty: dict[str, list[Chunk]] = {}

    @property
    def by_class(self) -> list[Layer]:
        return [target.layer for kind, target in self._targets.items() if kind in BY_CLASS]

    def stage(
        self, conn: Connection, batch: Batch, rows: NDArray[np.int64], made_by: dict[str, Any] | None = None
    ) -> None:
        """`rows` has each item's row, or -1 for one that is left out. `made_by` is a table's encoding."""
        self._space = _agreed("embedding_space", self._space, batch.embedding_space)
        self.classes = _agreed("classes", self.classes, batch.classes)
        for kind, column in batch.columns.items():
            self._check_allowed(kind, batch.ids[column.at[0]])
            chunk = Chunk(rows[column.at], column.values, column.counts)
            if column.counts is not None and not column.counts.any():
                # Items without a single box show no width, so they wait for a layer.
                self._empty.setdefault(kind, []).append(chunk.only(chunk.rows >= 0))
                continue
            owners = column.at if column.counts is None else np.repeat(column.at, column.counts)
            if kind in BY_CLASS:
                self._name_columns(kind, column.values.shape[-1], batch.ids[owners[0]])
            if kind.endswith("probabilities"):
                self._check_sums(kind, column.values, owners, batch.ids)
            layer = self._layer(conn, kind, column.values.shape[1:], batch.ids[owners[0]], made_by or {})
            most = 0 if column.counts is None else int(column.counts.argmax())
            size = layer.entry_bytes * (1 if column.counts is None else int(column.counts[most]))
            check_limit(size, _ITEM_BYTES, f"bytes in {kind}", item=batch.ids[column.at[most]], field=kind)
            if (chunk.rows < 0).any():
                chunk = chunk.only(chunk.rows >= 0)
            self._append(conn, layer, chunk)
            if kind == "embedding":
                self.embedded_rows.append(chunk.rows.astype(np.int64))

    def _append(self, conn: Connection, layer: Layer, chunk: Chunk) -> None:
        given, wanted = self.classes or [], layer.meta.get("classes")
        if wanted is None or given == wanted:
            layers.append(conn, layer, self._version, chunk)
            return
        position = {name: index for index, name in enumerate(wanted)}
        order = [position[name] for name in given]
        # A class that the model has not met gets a probability of zero, so a batch can grow a thousandfold.
        for piece in layers.pieces(chunk, layer):
            ordered = np.zeros((len(piece.numbers), *layer.shape), np.float32)
            ordered[..., order] = piece.numbers
            layers.append(conn, layer, self._version, replace(piece, numbers=ordered))

    def drop_embeddings(self, conn: Connection) -> None:
        layers.update(conn, self._old.pop("embedding").id, until=self._version)

    def finish(self, conn: Connection, present: NDArray[np.bool_], arrived: NDArray[np.bool_]) -> None:
        """Refuse a snapshot that would leave an item in the pool outside the pool's embedding space."""
        for kind, chunks in self._empty.items():
            layer = self._targets[kind].layer if kind in self._targets else self._old.get(kind)
            layer = layer or layers.create(
                conn, self.pool.id, kind, {"shape": [1], "blank": True}, self._version
            )
            for chunk in chunks:
                layers.append(conn, layer, self._version, chunk)
        for kind, target in self._targets.items():
            fresh = target.layer is not self._old.get(kind)
            old = target.replaces
            resized = old and (kind not in BY_CLASS or old.shape[:-1] != target.layer.shape[:-1])
            if fresh and (kind == "embedding" or resized):
                self._require_cover(conn, target, present)
        embedding = self._old.get("embedding")
        if embedding is not None and "embedder" not in embedding.meta and not self._names_embedder:
            self._require_embeddings(conn, embedding, arrived)

    def _check_allowed(self, kind: str, item: str) -> None:
        if kind == "embedding" and self._names_embedder:
            cause = "the pool names an embedder. To send your own embeddings, set its `embedder` to null."
            raise invalid_item("embedder_in_use", item, kind, cause)
        if kind not in FOR_EVERY_TASK | self.pool.task.outputs:
            takes = ", ".join(sorted(self.pool.task.outputs))
            cause = f"a {self.pool.settings.task} pool takes no {kind}. Its model's outputs are: {takes}."
            raise invalid_item("wrong_task", item, kind, cause)

    def _name_columns(self, kind: str, width: int, item: str) -> None:
        pool = self.pool
        if self.classes is None and not pool.classes:
            self.classes = [str(number) for number in range(width)]
            message = f"No classes were named, so the probability columns are '0' to '{width - 1}'."
            self.warnings[message] = "classes_numbered"
        if self.classes is None and not pool.classes_ordered:
            cause = "name the probability columns in `classes`: the pool's came from labels, in no order."
            raise invalid_item("classes_needed", item, "classes", cause)
        names = self.classes = pool.classes if self.classes is None else self.classes
        if width != len(names):
            raise invalid_item(
                "wrong_dimension", item, kind, f"{kind} has {width} columns for {len(names)} classes."
            )
        unknown = set(names).difference(pool.classes)
        if unknown and not pool.settings.open_classes:
            raise Invalid("unknown_class", f"The pool has no class {min(unknown)!r}.", field="classes")

    def _check_sums(
        self, kind: str, values: NDArray[np.float32], owners: NDArray[np.int64], ids: list[str]
    ) -> None:
        if self.pool.task.label == "classes":
            return
        sums = values.sum(-1).reshape(len(values), -1)
        # What a box's classes leave over is the background.
        wrong = (sums - 1 if kind == "box_probabilities" else np.abs(sums - 1)) > SUM_TOLERANCE
        if wrong.any():
            entry, cell = np.argwhere(wrong)[0]
            cause = f"{kind} sum to {sums[entry, cell]:.4g}, not 1. Send probabilities, not logits or scores."
            raise invalid_item("not_probabilities", ids[owners[entry]], kind, cause)

    def _layer(self, conn: Connection, kind: str, shape: tuple[int, ...], item: str, made_by: Any) -> Layer:
        meta: dict[str, Any] = {"shape": list(shape)}
        old = self._old.get(kind)
        if kind in BY_CLASS:
            classes = list(dict.fromkeys([*self.pool.classes, *(self.classes or [])]))
            epoch = self.pool.class_epoch + (len(classes) > len(self.pool.classes))
            if old is not None and old.meta.get("class_epoch") == epoch:
                classes = old.meta["classes"]
            meta = {"shape": [*shape[:-1], len(classes)], "classes": classes, "class_epoch": epoch}
        elif kind == "embedding":
            # Only the service's own embedder may add to a space that it made.
            inherited = None if old is None or "embedder" in old.meta else old.meta.get("space")
            meta |= {"space": self._space or inherited} | made_by
        if kind not in self._targets:
            same = old is not None and old.meta == meta
            layer = old if old and same else layers.create(conn, self.pool.id, kind, meta, self._version)
            self._targets[kind] = _Target(
                layer, None if same or not old or old.meta.get("blank") else old, item
            )
        target = self._targets[kind]
        if target.layer.meta != meta:
            first = f"that of {target.first_item!r} has {_size(target.layer.shape)}"
            cause = f"{kind} has the size {_size(shape)}, but {first}."
            raise invalid_item("wrong_dimension", item, kind, cause)
        return target.layer

    def _require_cover(self, conn: Connection, target: _Target, present: NDArray[np.bool_]) -> None:
        layer, old, version = target.layer, target.replaces, self._version
        missing = present & ~layers.coverage(conn, layer, version, len(present))
        if old is not None and layer.kind != "embedding":
            missing &= layers.coverage(conn, old, version, len(present))
        if not missing.any():
            return
        left_out = self._id(conn, missing)
        rule = f"must cover every item, and {int(missing.sum()):,} would have none, such as {left_out!r}."
        if "table" in layer.meta:
            rule += " To change which columns are used, or how, upload all rows in one file."
        if old is not None and old.shape != layer.shape:
            sizes = f"has the size {_size(layer.shape)}, but the pool's is {_size(old.shape)}"
            cause = f"{layer.kind} {sizes}. A new size {rule}"
            raise invalid_item("wrong_dimension", target.first_item, layer.kind, cause)
        raise Invalid("incomplete_space", f"A new embedding space {rule}", item=left_out, field=layer.kind)

    def _require_embeddings(self, conn: Connection, old: Layer, arrived: NDArray[np.bool_]) -> None:
        missing = arrived.copy()
        for rows in self.embedded_rows:
            missing[rows] = False
        if missing.any():
            missing &= ~layers.coverage(conn, old, self.pool.version, len(missing))
        if missing.any():
            cause = "the pool does not have this item, and a new item needs an embedding."
            raise invalid_item("unknown_item", self._id(conn, missing), "embedding", cause)

    def _id(self, conn: Connection, mask: NDArray[np.bool_]) -> str:
        key = self.pool.first_key + int(mask.argmax())
        return item_store.find_ids(conn, [key])[key]


def _agreed(field: str, known: Any, given: Any) -> Any:
    if known is not None and given is not None and known != given:
        raise Invalid("invalid_request", f"The snapshot gives two different values for {field}.", field=field)
    return given if known is None else known


def _size(shape: tuple[int, ...]) -> str:
    return " × ".join(map(str, shape))
