"""Embeds the texts and images of `predict` requests in threads, so that they wait for no job.

Pools take turns piece by piece, and a request whose caller has left is dropped at its next turn.
"""

import base64
import logging
import threading
import time
from collections.abc import Generator, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from nextpick.embedders import spans
from nextpick.embedders.words import sections
from nextpick.inference import Card, OnnxModel, Prediction
from nextpick_engine.errors import SelectionError
from nextpick_server.core import threads
from nextpick_server.core.settings import Settings
from nextpick_server.store.embedding_requests import Answer, Channel, Question, TableChannel
from nextpick_server.work.spare_channels import spare_channel
from nextpick_worker.models.embedders import tuned
from nextpick_worker.models.embedders.encoding import encode
from nextpick_worker.models.embedders.pinned import locate_exactly
from nextpick_worker.models.heads.loading import word_encoder
from nextpick_worker.runtime.runner import Runner

log = logging.getLogger(__name__)

IDLE_POLL_SECONDS, BUSY_POLL_SECONDS = 0.25, 0.01
BUSY_SECONDS = 10
"""For so long after a request, the next one is expected."""
PIECE_INPUTS, PIECE_CHARACTERS = 32, 8000
_IMAGE_CHARACTERS = 2000
"""In a piece, an image counts as so many characters."""

Steps = Generator[None, None, Answer]


def start(runner: Runner, spare_folder: Path) -> list[threading.Thread]:
    """A thread for each channel, so that one that is down does not hold up the other."""
    channels: dict[str, Channel] = {
        "embedding": TableChannel(runner.db),
        "spare embedding": spare_channel(runner.settings, spare_folder),
    }
    servers = {name: _RoundRobin(runner, channel) for name, channel in channels.items()}
    return [threads.repeat(name, server.serve, server.wait) for name, server in servers.items()]


@dataclass
class _Claimed:
    question: Question
    steps: Steps
    answer: Answer | None = None
    """Kept through an outage, since no other worker will answer while this one lives."""


class _RoundRobin:
    def __init__(self, runner: Runner, channel: Channel) -> None:
        self._runner, self._channel = runner, channel
        self._by_pool: dict[int, _Claimed] = {}
        self._busy_until = 0.0

    def wait(self) -> bool:
        is_busy = time.monotonic() < self._busy_until
        return self._runner.stopping.wait(BUSY_POLL_SECONDS if is_busy else IDLE_POLL_SECONDS)

    def serve(self) -> None:
        runner = self._runner
        while not runner.stopping.is_set():
            if question := self._channel.claim(runner.id, runner.queues, list(self._by_pool)):
                steps = _steps(question, runner)
                self._by_pool = {question.pool_id: _Claimed(question, steps)} | self._by_pool
            if not self._by_pool:
                return
            for pool_id, claimed in list(self._by_pool.items()):
                if not self._advance(claimed):
                    del self._by_pool[pool_id]
            self._busy_until = time.monotonic() + BUSY_SECONDS

    def _advance(self, claimed: _Claimed) -> bool:
        """Whether it needs another turn."""
        if not self._channel.keep(claimed.question):
            return False
        if claimed.answer is None:
            try:
                next(claimed.steps)
                return True
            except StopIteration as end:
                claimed.answer = end.value
            except SelectionError as error:
                claimed.answer = Answer(error=str(error))
            except BaseException as error:
                log.exception("The embedder raised an error.")
                claimed.answer = Answer(error=f"The worker raised {type(error).__name__}.")
        self._channel.give(claimed.question, claimed.answer)
        return False


def _steps(question: Question, runner: Runner) -> Steps:
    if tagger := question.embedder.get("tagger"):
        return _spans(question, tagger, runner.settings, runner.device)
    return _vectors(question, runner)


def _pieces(sizes: Sequence[int]) -> Iterator[list[int]]:
    """Positions. Inputs of like size go together, since a batch is padded to its longest."""
    piece: list[int] = []
    for at in sorted(range(len(sizes)), key=sizes.__getitem__):
        if piece and (len(piece) == PIECE_INPUTS or (len(piece) + 1) * sizes[at] > PIECE_CHARACTERS):
            yield piece
            piece = []
        piece.append(at)
    yield piece


def _vectors(question: Question, runner: Runner) -> Steps:
    network = tuned.load(question.embedder, runner.db, question.pool_id, runner.settings)
    inputs, are_images = question.inputs, question.embedder["field"] == "image"
    vectors: dict[int, Any] = {}
    for piece in _pieces([_IMAGE_CHARACTERS if are_images else len(text) for text in inputs]):
        if vectors:
            yield
        embedded = encode(network, runner.device, [inputs[at] for at in piece], runner.settings)
        for position, cause in sorted(embedded.skipped.items()):
            return Answer(error=cause, position=piece[position])
        vectors.update(zip(piece, embedded.vectors, strict=True))
    return Answer(np.array([vectors[at] for at in range(len(inputs))], "<f4").tobytes())


def _spans(question: Question, tagger: dict[str, Any], settings: Settings, device: str) -> Steps:
    """The vectors of words are too large to send back, so the model comes with the question."""
    model = OnnxModel(base64.b64decode(tagger["onnx"]), Card.model_validate(tagger["card"]))
    files = locate_exactly(question.embedder, settings)
    encoder = word_encoder(files, settings.embedder_code, model.card.embedder_is_tagger)
    parts = [(at, *section) for at, text in enumerate(question.inputs) for section in sections(text)]
    found: dict[int, Prediction] = {}
    for piece in _pieces([len(text) for *_, text in parts]):
        if found:
            yield
        found.update(
            zip(piece, spans.predict(model, encoder, [parts[n][2] for n in piece], device), strict=True)
        )
    whole: list[list[Any]] = [[[], 1.0] for _ in question.inputs]
    for number, (at, start, _) in enumerate(parts):
        label, confidence = found[number]
        whole[at][0] += [
            span | {"start": span["start"] + start, "end": span["end"] + start} for span in label
        ]
        whole[at][1] *= confidence
    return Answer(predictions=whole)
