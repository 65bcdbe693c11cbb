"""Predicts in the API's own process, with the very file that an export holds."""

import base64
import time
import uuid
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np
from redis import RedisError

from nextpick.formats.encoding import Encoding
from nextpick.inference import Card, OnnxModel
from nextpick.schemas.models import PredictIn, Prediction, Predictions, PredictItem
from nextpick.standalone.columns import joined_vectors, with_input
from nextpick_server.api.models import abstaining
from nextpick_server.core.db import UNAVAILABLE, Database, ReadOnly
from nextpick_server.core.errors import Conflict, Invalid, invalid_item
from nextpick_server.store import models, workers
from nextpick_server.store import pools as pool_store
from nextpick_server.store.embedding_requests import Channel, Question, TableChannel

MOST_CHARACTERS = 1_000_000
"""For spans, where every word is read."""


class Predictor:
    """For one request. Vectors and rows need no worker. For texts and images: `look`, then `withdraw`."""

    def __init__(self, db: Database, spare: Channel, name: str, body: PredictIn) -> None:
        with db.read() as conn:
            self.pool = pool_store.get(conn, name)
            stored = models.get(conn, self.pool, body.model)
            content = models.onnx(conn, stored)
        abstaining.check(stored, body)
        self._db, self._stored, self._max_error = db, stored, body.max_error
        self._embedder = stored.card["embedder"]
        self._card = card = Card.model_validate(stored.card)
        self._items = [_by_name(item, card) for item in body.items]
        self._model = OnnxModel(content, card)
        self._vectors = np.zeros((len(body.items), card.dimension), np.float32)
        reads_words = self.pool.task.label == "spans"
        takes_vectors = not reads_words and not stored.tuned
        self._raw = [at for at, item in enumerate(body.items) if item.embedding is None or not takes_vectors]
        self._table, self._spare = TableChannel(db), spare
        self._asked: list[Channel] = []
        self._began = time.monotonic()
        self._spans: Sequence[Any] | None = None
        if reads_words:
            tagger = {"card": stored.card, "onnx": base64.b64encode(content).decode()}
            self._embedder = self._embedder | {"tagger": tagger}
            if sum(len(_input(item, "text")) for item in self._items) > MOST_CHARACTERS:
                detail = f"Spans are predicted for at most {MOST_CHARACTERS:,} characters in one request."
                raise Invalid("invalid_request", detail, field="items")
        for at, item in enumerate(body.items):
            if takes_vectors and item.embedding is not None:
                self._vectors[at] = _embedding(item, card)
        if self._raw and card.embedder is None:
            self._vectors[self._raw] = _rows([self._items[at] for at in self._raw], card)
            self._raw = []

    @property
    def needs_worker(self) -> bool:
        return bool(self._raw)

    @cached_property
    def _question(self) -> Question:
        assert self._card.embedder is not None
        inputs = [_input(self._items[at], self._card.embedder.field) for at in self._raw]
        return Question(uuid.uuid4().hex, self.pool.id, self.pool.settings.queue, self._embedder, inputs)

    def _ask(self, channel: Channel) -> None:
        channel.ask(self._question)
        self._asked.append(channel)

    def look(self) -> bool:
        """Whether a worker has answered. The first look asks."""
        assert self._card.embedder is not None
        if not self._asked:
            with suppress(ReadOnly):
                self._ask(self._table)
        if self._spare not in self._asked and (not self._asked or self._db.is_read_only):
            self._ask(self._spare)
        if (answer := self._asked[-1].answer(self._question)) is None:
            if time.monotonic() > self._began + workers.START_SECONDS:
                need, queue = "Texts and images are embedded by a worker", self._question.queue
                with self._db.read() as conn:
                    # No worker can check in with a read-only database.
                    workers.require(conn, queue, need, silent_too=self._spare in self._asked)
            return False
        if answer.predictions is not None:
            self._spans = answer.predictions
            return True
        if answer.position is not None:
            item, field = self._items[self._raw[answer.position]], f"data.{self._card.embedder.field}"
            raise invalid_item("invalid_item", item.id, field, answer.error or "")
        if answer.vectors is None:
            with self._db.read() as conn:
                # A tuned encoder goes with its version, which may have been replaced meanwhile.
                models.onnx(conn, self._stored)
            raise Conflict("embedding_failed", f"The items could not be embedded. {answer.error}")
        vectors = np.frombuffer(answer.vectors, "<f4").reshape(len(self._raw), -1)
        rows, ids = [self._items[at].data for at in self._raw], [self._items[at].id for at in self._raw]
        self._vectors[self._raw] = joined_vectors(vectors, self._card.beside, rows, ids)
        return True

    def withdraw(self) -> None:
        for channel in self._asked:
            # What an outage leaves behind expires.
            with suppress(*UNAVAILABLE, RedisError):
                channel.withdraw(self._question)

    def predict(self) -> Predictions:
        found = self._spans or (self._model.predict(self._vectors) if self._items else [])
        is_set = self.pool.task.label == "classes"
        data = [
            Prediction(id=item.id, label=sorted(label) if is_set else label, confidence=chance)
            for item, (label, chance) in zip(self._items, found, strict=True)
        ]
        answer = Predictions(model=self._stored.version, data=data)
        if self._max_error is not None:
            abstaining.abstain(answer, self._stored, self._max_error)
        return answer


def _by_name(item: PredictItem, card: Card) -> PredictItem:
    """With the text or image that its `data` has under the pool's names for them."""
    field = card.embedder.field if card.embedder else "text"
    data = item.data and with_input(item.data, field, card.input_columns)
    if card.embedder is None and item.text:
        data = {**(data or {}), "text": item.text}
    return item.model_copy(update={"data": data})


def _embedding(item: PredictItem, card: Card) -> list[float]:
    given = item.embedding or []
    if len(given) != card.dimension:
        cause = f"embedding has {len(given):,} numbers, but the model takes {card.dimension:,}."
        raise invalid_item("wrong_dimension", item.id, "embedding", cause)
    return given


def _rows(items: Sequence[PredictItem], card: Card) -> np.ndarray:
    if card.table is None:
        cause = f"the pool uploads its vectors, so it needs an embedding of {card.dimension:,} numbers."
        raise invalid_item("invalid_item", items[0].id, "embedding", cause)
    return Encoding.from_json(card.table).encode([item.data for item in items], [item.id for item in items])


def _input(item: PredictItem, field: str) -> str:
    value = getattr(item, field) or (item.data or {}).get(field)
    if not isinstance(value, str) or not value.strip():
        cause = f"the model reads data.{field}, and the item has none."
        raise invalid_item("invalid_item", item.id, f"data.{field}", cause)
    return value
