import uuid
from datetime import datetime, timedelta

import numpy as np
import pytest

from nextpick import Client
from nextpick.client import errors
from tests.support.api import blobs


def test_a_labelling_loop(service):
    pool, began = f"loop-{uuid.uuid4().hex[:8]}", datetime.now() - timedelta(seconds=1)
    with Client(service.url, api_key="") as client:
        client.put_pool(pool, classes=range(3), batch_size=6)
        client.upload(pool, blobs(30))
        ids = [item.id for item in client.next(pool, "ann", 5, wait=120).data]
        assert client.skip(pool, "ann", ids[:1]).skipped == ids[:1]
        assert client.release(pool, "ann", ids[1:2]).released == ids[1:2]
        assert client.renew(pool, "ann", ids[2:]).renewed
        assert client.add_labels(pool, {item: np.int64(1) for item in ids[2:]}, "ann").labelled == 3
        client.add_labels(pool, [{"id": ids[2], "label": None, "annotator": "ann"}])
        client.change_classes(pool, add=["3"], rename={"1": "one"})
        assert {label.id: label.label for label in client.labels(pool)} == dict.fromkeys(ids[3:], "one")
        first, second = client.label_history(pool, id=ids[2])
        assert (first.label, second.label) == ("1", None)
        assert list(client.label_history(pool, id=ids[2], after=first.sequence)) == [second]
        assert client.erase(pool, ids[3:4]).erased == 1
        assert client.update_pool(pool, auto_select=False).counts.items == 29
        assert "run" in {timing.phase for timing in client.timings(pool=pool, since=began)}
        assert not list(client.jobs(pool=pool, until=began))
        assert pool in [each.name for each in client.pools()]
        assert "dw-mala" in [strategy.name for strategy in client.strategies()]
        assert client.readiness().workers == len(client.workers()) == 1
        assert "nextpick_" in client.metrics()
        assert "admin" in client.current_key().scopes
        client.delete_pool(pool)


def test_lists_go_on_past_the_first_page(client, pool):
    ids = [f"a/b &#{number}" for number in range(2100)]
    client.upload_arrays(pool, ids, labels=["x"] * len(ids))
    assert [item.id for item in client.items(pool)] == [label.id for label in client.labels(pool)] == ids
    assert [item.id for item in client.items(pool, [*ids[:50], "absent"])] == ids[:50]
    assert not list(client.items(pool, []))
    with pytest.raises(errors.BadArgument, match="list of ids"):
        client.erase(pool, "abc")


def test_waiting_reports_progress_and_how_a_job_ended(client, pool):
    client.upload(pool, blobs(12))
    seen = []
    picks = client.select(pool, ids=np.array(["i3", "i4"]), progress=seen.append)
    assert ({pick.id for pick in picks}, seen[-1].progress) == ({"i3", "i4"}, 1)
    with pytest.raises(errors.JobFailed, match="No item has a score") as raised:
        client.select(pool, strategy="score")
    assert raised.value.job.state == "failed"
    job = client.start_job(pool, queue="nobody")
    with pytest.raises(errors.WaitTimeout):
        client.wait(job, timeout=0.05)
    client.cancel(job.id)
    with pytest.raises(errors.JobFailed, match="cancelled"):
        client.wait(job)
    assert client.job(job).ended
