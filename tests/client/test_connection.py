import pickle
import subprocess
import sys

import httpx
import pytest

from nextpick import Client
from nextpick.client import connection, errors
from tests.support.api import blobs


def lose_answer(request, deliver):
    deliver(request).read()
    raise httpx.ReadError("Connection reset by peer")


def answer(status, **content):
    return lambda request, deliver: httpx.Response(status, **content)


@pytest.fixture
def pauses(monkeypatch):
    """On a clock of the client's own, which only its pauses move."""

    class Clock(list):
        sleep = list.append

        def monotonic(self):
            return sum(self)

    monkeypatch.setattr(connection, "time", Clock())
    return connection.time


def test_a_write_whose_answer_is_lost_is_applied_once(client, pool, wire, pauses):
    wire.faults = [lose_answer]
    assert client.upload(pool, blobs(6)).added == 6
    wire.faults = [lose_answer, lose_answer]
    assert client.add_labels(pool, {"i0": "a"}).recorded == 1
    wire.faults = [lose_answer]
    job = client.start_job(pool, queue="nobody")
    assert [each.id for each in client.jobs(pool=pool)] == [job.id]
    assert client.pool(pool).version == 1
    wire.faults = [lose_answer]
    client.delete_pool(pool)
    assert len(pauses) == 5


def test_retry_after_is_obeyed(client, wire, pauses):
    wire.faults = [answer(429, headers={"Retry-After": "7"}), answer(409, headers={"Retry-After": "2"})]
    assert client.health().status == "ok"
    assert [int(pause) for pause in pauses] == [7, 2]


def test_retries_end_with_the_last_error(client, wire, pauses):
    wire.faults = [answer(502, html="<h1>Bad Gateway</h1>")] * 100
    with pytest.raises(errors.Unavailable, match="answered 502 Bad Gateway"):
        client.health()
    assert client.retry_seconds - 4 <= sum(pauses) <= client.retry_seconds


def test_a_refusal_is_named_and_not_tried_again(client, pool, wire):
    client.upload(pool, blobs(3))
    wire.requests.clear()
    with pytest.raises(errors.Invalid) as raised:
        client.upload(pool, [{"id": "i1", "embedding": [float("nan")] * 8}])
    for error in (raised.value, pickle.loads(pickle.dumps(raised.value))):
        assert (error.status, error.code, error.item, error.field) == (422, "invalid_item", "i1", "embedding")
        assert error.request_id
    assert len(wire.requests) == 1
    with pytest.raises(errors.NotFound, match="absent"):
        client.pool("absent")


def test_new_fields_and_values_are_tolerated(client, pool, wire):
    newer = client.request("GET", f"/pools/{pool}") | {"colour": "red", "task": "audio"}
    wire.faults = [answer(200, json=newer)]
    found = client.pool(pool)
    assert (found.colour, found.task) == ("red", "audio")


def test_another_program_at_the_address_is_told_apart(client, wire):
    wire.faults = [answer(200, html="<p>It works!</p>")]
    with pytest.raises(errors.Unreachable, match="as nextpick does"):
        client.health()


@pytest.mark.parametrize("name", ["", "..", "a/uploads/b", "a?x=1", "a#b", "a\n"])
def test_a_name_cannot_lead_to_another_route(client, wire, name):
    with pytest.raises(errors.BadArgument, match="is no pool name"):
        client.delete_pool(name)
    assert not wire.requests


def test_the_environment_gives_the_address_and_the_key(embedded, wire, monkeypatch):
    monkeypatch.setenv("NEXTPICK_URL", f"{embedded.url}/")
    monkeypatch.setenv("NEXTPICK_API_KEY", "secret\n")
    with Client(transport=wire) as client:
        client.health()
    assert wire.requests[0].headers["authorization"] == "Bearer secret"
    with pytest.raises(errors.BadArgument, match="URL"):
        Client("localhost:8000")


def test_importing_is_light():
    script = """
import sys, nextpick
assert "httpx" not in sys.modules
nextpick.Client
print(*{name.partition(".")[0] for name in sys.modules})
"""
    loaded = set(subprocess.check_output([sys.executable, "-c", script], text=True).split())
    assert "httpx" in loaded
    assert not loaded & {"torch", "numpy", "pyarrow", "nextpick_server", "nextpick_engine", "nextpick_worker"}
