"""Callers who go silent, and a stop in the middle of their requests."""

import json
import socket
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import psycopg
import pytest

from nextpick_server.store import keys
from tests.support.api import ApiPool
from tests.support.deployment import Deployment
from tests.support.servers import wait_until


def connect(service):
    return socket.create_connection(("127.0.0.1", urlsplit(service.url).port), timeout=20)


def half_a_request(path):
    head = f"POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\nContent-Length: 99"
    return f'{head}\r\n\r\n{{"items": ['.encode()


def answer(connection):
    """All that comes until the service closes the connection."""
    with connection, connection.makefile("rb") as stream:
        return stream.read()


def test_silent_callers_are_let_go(start_service):
    service = start_service(worker=False, client_silence_seconds=0.5)
    with service.client() as http:
        pool = ApiPool(http)
    whole = b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n"
    sent = (
        b"",
        b"GET /hea",
        *(half_a_request(pool.path + path) for path in ("/snapshots", "/labels")),
        whole,
    )
    connections = [connect(service) for _ in sent]
    for connection, content in zip(connections, sent, strict=True):
        connection.sendall(content)
    assert connections[-1].recv(12, socket.MSG_PEEK) == b"HTTP/1.1 200"
    connections[-1].sendall(b"GET /hea")
    assert [answer(connection)[9:12] for connection in connections] == [b"", b"", b"408", b"408", b"200"]


def test_sigterm_answers_what_cannot_finish_with_a_503_and_applies_none_of_it(tmp_path, postgres):
    with (
        Deployment(tmp_path, postgres, workers=0, shutdown_seconds=0.5) as service,
        service.client() as http,
        ThreadPoolExecutor() as threads,
        psycopg.connect(service.database_url, autocommit=True) as watcher,
        psycopg.connect(service.database_url) as holder,
    ):
        pool, upload = ApiPool(http), connect(service)
        upload.sendall(half_a_request(f"{pool.path}/snapshots"))
        holder.execute("SELECT 1 FROM pools FOR UPDATE")
        held_up = threads.submit(pool.send, [{"id": 1}])
        blocked = "SELECT 1 FROM pg_stat_activity WHERE wait_event_type = 'Lock'"
        wait_until(lambda: watcher.execute(blocked).fetchone(), "the snapshot to wait")
        service.api.terminate()
        upload.settimeout(40)
        head, _, body = answer(upload).partition(b"\r\n\r\n")
        assert (head[9:12], b"retry-after" in head.lower()) == (b"503", True)
        assert json.loads(body)["code"] == "shutting_down"
        assert held_up.result().status_code == 503
        assert service.api.wait(20) == 0
        assert holder.execute("SELECT version FROM pools").fetchone() == (0,)


@pytest.mark.parametrize("path", ["/pools/p/labels", "/jobs", "/pools/p/erasures"])
def test_a_key_without_the_right_is_refused_before_its_body_is_read(start_service, path):
    service = start_service(worker=False)
    with service.db.write() as conn:
        key = keys.create(conn, "reader", [keys.Scope.READ], None)
    with connect(service) as connection:
        request = half_a_request(path).replace(b"Host:", f"Authorization: Bearer {key}\r\nHost:".encode())
        connection.sendall(request)
        assert connection.recv(12) == b"HTTP/1.1 403"
