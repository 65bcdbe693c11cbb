"""A webhook that subscribes to the goal's end and to new live models."""

import json

from nextpick_server.api.webhooks import delivery
from tests.support.api import ApiPool, blobs, ok
from tests.support.in_process import InProcess
from tests.support.receiver import Receiver
from tests.support.servers import wait_until


def test_each_event_is_sent_once(tmp_path, monkeypatch):
    monkeypatch.setattr(delivery, "POLL_SECONDS", 0.05)
    with (
        Receiver() as receiver,
        InProcess(tmp_path, webhook_hosts=receiver.host) as service,
        service.client() as http,
    ):
        pool = ApiPool(http, auto_select=True, goal={"kind": "model", "accuracy": 0.99})
        ok(
            http.put(
                f"{pool.path}/webhook",
                json=receiver.webhook | {"kinds": [], "events": ["goal.ended", "model.live"]},
            )
        )
        pool.upload([item | {"label": "abc"[n % 3]} for n, item in enumerate(blobs(60))])
        assert pool.get("/goal", wait=60)["state"] == "stopped"
        pool.upload([blobs(61)[60] | {"label": "a"}])
        assert pool.get("/goal", wait=60)["state"] == "stopped"
        pool.finish(ok(pool.post("/models")))
        ok(pool.post("/models/1/promote"))
        wait_until(lambda: not pool.get("/webhook")["pending"], "the deliveries")
    sent = [json.loads(one.body) for one in receiver.deliveries]
    assert [one["data"]["state"] for one in sent if one["type"] == "goal.ended"] == ["stopped"]
    models = [one["data"] for one in sent if one["type"] == "model.live"]
    changes = {(one["previous"], one["version"], one["promoted"]) for one in models}
    assert (changes, len(sent)) == ({(None, 1, False), (1, 2, False), (2, 1, True)}, 4)
