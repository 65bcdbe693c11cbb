import io

import httpx
import pytest

from nextpick.client import errors
from tests.client.test_connection import answer


def test_an_export_that_breaks_off_leaves_the_old_file(client, pool, wire, tmp_path):
    def broken():
        yield b"id,label\n"
        raise httpx.RemoteProtocolError("peer closed connection")

    (tmp_path / "labels.csv").write_text("earlier")
    wire.faults = [answer(200, content=broken())]
    with pytest.raises(errors.Unreachable, match="peer closed"):
        client.export(pool, tmp_path / "labels.csv")
    assert (tmp_path / "labels.csv").read_text() == "earlier"


def test_an_export_waits_for_predictions_and_says_if_they_are_stale(client, pool, wire):
    computing = answer(409, json={"code": "computing", "detail": "Not yet."})
    wire.faults = [computing, computing, answer(200, text="id\n", headers={"X-Predictions-Stale": "true"})]
    client.retry_seconds, file = 0, io.BytesIO()
    assert client.export(pool, file, predictions=True).stale
    assert file.getvalue() == b"id\n"
    wire.faults = [computing]
    with pytest.raises(errors.Conflict, match="Not yet"):
        client.export(pool, file, predictions=True, wait=0)


def test_a_webhook_and_the_embedder_are_reached(client, pool):
    with pytest.raises(errors.ApiError, match="NEXTPICK_WEBHOOK_HOSTS"):
        client.put_webhook(pool, f"{client.url}/hook", "whsec_" + "c2VjcmV0" * 4, states=["failed"])
    with pytest.raises(errors.NotFound, match="webhook"):
        client.webhook(pool)
    assert not list(client.not_embedded(pool))
