"""Embeds the texts and images of `predict` requests in a thread, so that they wait for no job."""

import base64
import logging
import threading
import time
from typing import Any

from nextpick.inference import Card, OnnxModel, Prediction
from nextpick_engine.errors import SelectionError
from nextpick_server.core.db import UNAVAILABLE, Database
from nextpick_server.core.settings import Settings
from nextpick_server.store import embedding_requests as requests
from nextpick_server.store.embedding_requests import Answer, Question
from nextpick_worker.models.embedders.pinned import embed_like, locate_exactly
from nextpick_worker.models.heads import spans
from nextpick_worker.models.heads.loading import word_encoder
from nextpick_worker.runtime.runner import Runner

log = logging.getLogger(__name__)

IDLE_POLL_SECONDS, BUSY_POLL_SECONDS = 0.25, 0.01
BUSY_SECONDS = 10
"""For so long after a request, the next one is expected."""


def start(runner: Runner) -> threading.Thread:
    thread = threading.Thread(target=_serve, args=(runner,), name="express", daemon=True)
    thread.start()
    return thread


def _serve(runner: Runner) -> None:
    db, stop = runner.db, runner.stopping
    busy_until = 0.0
    while not stop.wait(BUSY_POLL_SECONDS if time.monotonic() < busy_until else IDLE_POLL_SECONDS):
        try:
            while question := requests.claim(db, runner.id, runner.queues):
                _give(db, question, _embed(question, runner.settings, runner.device), stop)
                busy_until = time.monotonic() + BUSY_SECONDS
        except UNAVAILABLE:
            stop.wait(1)
        except Exception:
            log.exception("Embedding for a prediction failed.")
            stop.wait(1)


def _embed(question: Question, settings: Settings, device: str) -> Answer:
    try:
        if tagger := question.embedder.get("tagger"):
            return Answer(predictions=_spans(question, tagger, settings, device))
        embedded = embed_like(question.embedder, question.inputs, settings, device)
    except SelectionError as error:
        return Answer(error=str(error))
    except Exception as error:
        log.exception("The embedder raised an error.")
        return Answer(error=f"The worker raised {type(error).__name__}.")
    for position, cause in sorted(embedded.skipped.items()):
        return Answer(error=cause, position=position)
    return Answer(embedded.vectors)


def _spans(question: Question, tagger: dict[str, Any], settings: Settings, device: str) -> list[Prediction]:
    """The vectors of words are too large to send back, so the model comes with the question."""
    model = OnnxModel(base64.b64decode(tagger["onnx"]), Card.model_validate(tagger["card"]))
    files = locate_exactly(question.embedder, settings)
    encoder = word_encoder(files, settings.embedder_code, model.card.embedder_is_tagger)
    return spans.predict(model, encoder, question.inputs, device)


def _give(db: Database, question: Question, answer: Answer, stop: threading.Event) -> None:
    """No other worker will answer while this one lives, so it sits out an outage."""
    while True:
        try:
            with db.write() as conn:
                return requests.give(conn, question, answer)
        except UNAVAILABLE:
            if stop.wait(1):
                return None
