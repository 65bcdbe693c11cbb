"""Work stops when its caller has left, and a read holds up no write."""

import gc
import json
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from urllib.parse import urlsplit

import pytest
import sqlalchemy as sa

from nextpick_server.api.exports import service as exports
from nextpick_server.api.items import service as items
from nextpick_server.api.models.prediction import Predictor
from nextpick_server.core.errors import Refusal
from nextpick_server.core.tables import embedding_requests
from nextpick_server.web import turns
from tests.support.api import ApiPool, blobs, ok
from tests.support.servers import wait_until


def request(service, method, path, body=None):
    """Its connection. Closing that is leaving."""
    content = json.dumps(body).encode() if body else b""
    head = f"Host: localhost\r\nContent-Type: application/json\r\nContent-Length: {len(content)}"
    connection = socket.create_connection(("127.0.0.1", urlsplit(service.url).port))
    connection.sendall(f"{method} {path} HTTP/1.1\r\n{head}\r\n\r\n".encode() + content)
    return connection


def trained(http, some, **settings):
    pool = ApiPool(http, **settings)
    pool.upload(some)
    pool.label({item["id"]: "ab"[n % 2] for n, item in enumerate(some)})
    assert pool.finish(ok(pool.post("/models", {})))["state"] == "succeeded"
    return pool


def held(calls, release):
    def wait(*_):
        calls.append(None)
        release.wait()
        raise Refusal("released", "The test is over.")

    return wait


@pytest.fixture
def release(monkeypatch):
    """Set at the end, to let go of the work that a test holds up."""
    monkeypatch.setattr(turns, "PATIENCE_SECONDS", 2)
    event = threading.Event()
    yield event
    event.set()


@pytest.mark.parametrize("format", ["jsonl", "huggingface"])
def test_an_export_holds_up_no_upload_and_stops_when_its_caller_leaves(
    start_service, release, monkeypatch, format
):
    pages, began, stopped = exports.pages, threading.Event(), threading.Event()

    def endless(*arguments, **options):
        page = next(pages(*arguments, **options))
        began.set()
        try:
            while not release.wait(0.02):
                yield page
        finally:
            stopped.set()

    monkeypatch.setattr(exports, "pages", endless)
    service = start_service(worker=False)
    with service.client() as http:
        pool = ApiPool(http, embedder=None)
        pool.upload([{"id": n, "text": "a"} for n in range(3)])
        pool.label({"0": "x"})
        with request(service, "GET", f"{pool.path}/export?format={format}"):
            assert began.wait(30)
            pool.upload([{"id": "new"}])
            ok(pool.post("/erasures", {"ids": ["1"]}))

        def is_dropped():
            gc.collect()
            return stopped.is_set()

        wait_until(is_dropped, "the export to stop", 30)


def test_slow_predictions_hold_up_no_label(start_service, release, monkeypatch):
    service, at_work = start_service(), []
    with service.client(timeout=20) as http, ExitStack() as callers:
        pool = trained(http, blobs(6))
        monkeypatch.setattr(Predictor, "predict", held(at_work, release))
        for _ in range(6):
            callers.enter_context(request(service, "POST", f"{pool.path}/predict", {"items": blobs(1)}))
        wait_until(lambda: len(at_work) >= 3, "the predictions")
        pool.label({"i0": "b"})
        release.set()


def test_slow_reads_of_many_pools_hold_up_no_label(start_service, release, monkeypatch):
    service, at_work = start_service(worker=False), []
    with service.client(timeout=20) as http, ExitStack() as callers:
        pools = [ApiPool(http) for _ in range(4)]
        pools[0].upload(blobs(3))
        monkeypatch.setattr(items, "list_items", held(at_work, release))
        for pool in pools * 4:
            callers.enter_context(request(service, "GET", f"{pool.path}/items"))
        wait_until(lambda: len(at_work) >= 9, "the reads")
        pools[0].label({"i0": "b"})
        release.set()


def test_pools_take_turns_at_embedding_and_an_abandoned_prediction_is_dropped(
    start_service, tmp_path, monkeypatch
):
    tiny = pytest.importorskip("tests.embedding.tiny")
    from nextpick_worker.runtime import live_embedding

    model = tiny.text_model(tmp_path / "model", 8)
    embed, pieces, allowed = live_embedding.encode, [], threading.Semaphore(0)

    def by_leave(network, device, inputs, *rest):
        pieces.append(inputs)
        allowed.acquire(timeout=30)
        return embed(network, device, inputs, *rest)

    def asked():
        with service.db.read() as conn:
            return conn.execute(sa.select(sa.func.count()).select_from(embedding_requests)).scalar()

    monkeypatch.setattr(live_embedding, "encode", by_leave)
    service, short = start_service(embedders=model), {"items": [{"id": "0", "text": "z"}]}
    with service.client() as http, ThreadPoolExecutor() as threads:
        texts = [{"id": str(n), "text": "a " * (500 + n)} for n in range(60)]
        busy, other = (trained(http, texts[:6], embedder=model) for _ in range(2))
        with request(service, "POST", f"{busy.path}/predict", {"items": texts}):
            wait_until(lambda: pieces, "the first piece")
            answer = threads.submit(other.post, "/predict", short)
            wait_until(lambda: asked() == 2, "the other pool's question")
            allowed.release(2)
            ok(answer.result())
            assert len(pieces[0]) < 10
            assert pieces[1] == ["z"]
        wait_until(lambda: not asked(), "the withdrawal")
        allowed.release(100)
        ok(busy.post("/predict", short))
        assert len(pieces) <= 4
