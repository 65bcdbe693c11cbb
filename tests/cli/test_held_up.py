from pathlib import Path
from unittest import mock

from nextpick_tools.cli.output import Failure
from tests.support.api import blobs


def test_commands_say_what_keeps_a_pool_from_working(nextpick, client, pool):
    client.put_pool(pool, queue="nobody", goal={"kind": "model"})
    client.upload(pool, blobs(9))
    for command in (("next", "-p", pool), ("pools", "show", pool), ("pools", "list")):
        assert "No worker serves the queue 'nobody'" in nextpick(*command).err
    assert "'nobody'" in nextpick("goal", "-p", pool, "--wait", 0).err
    assert "'nobody'" in nextpick("report", "-p", pool, "--wait", 0.1, fails="no result").err
    client.delete_pool(pool)


def test_an_upload_says_that_no_worker_embeds_it(nextpick, client, pool, monkeypatch):
    client.put_pool(pool, queue="nobody")
    Path("texts.csv").write_text("id,text\n1,My card is lost\n")
    monkeypatch.setattr("nextpick_tools.cli.service.WORKER_PATIENCE_SECONDS", 0)
    clock = mock.Mock(**{"monotonic.return_value": 0, "sleep.side_effect": [None, Failure("enough")]})
    monkeypatch.setattr("nextpick_tools.cli.service.time", clock)
    assert nextpick("upload", "texts.csv", "-p", pool, fails="enough").err.count("No worker serves") == 1
    client.delete_pool(pool)
