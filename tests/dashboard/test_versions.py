"""The panel of a pool's model versions."""

import pytest

from tests.support.api import blobs, ok

pytestmark = pytest.mark.browser


def test_a_waiting_version_says_why_and_can_be_promoted_rolled_back_and_deleted(visit, new_pool):
    pool = new_pool()
    pool.upload(blobs(60))
    for shift in (0, 1):
        pool.label({f"i{n}": "abc"[(n + shift) % 3] for n in range(30)})
        pool.finish(ok(pool.post("/models")))

    def states():
        return [(one["version"], one["live"], one["promoted"]) for one in pool.get("/models")["data"]]

    visit.open(f"#{pool.path}/results")
    visit.sees("Version 2 is not live. It is clearly worse than model 1")
    visit.click("Promote, version 2")
    visit.agree("Make it live")
    visit.sees("Version 2 answers")
    visit.click("Roll back, version 1")
    visit.agree("Make it live")
    visit.sees("Version 1 answers")
    assert states() == [(2, False, False), (1, True, True)]
    visit.click("Delete, version 2")
    visit.agree("Delete it")
    visit.click("Release, version 1")
    visit.until(lambda: states() == [(1, True, False)])
