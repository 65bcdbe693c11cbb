from tests.insights.pools import fresh
from tests.support.api import blobs


def test_a_task_without_a_learner_has_a_map(new_pool):
    pool = new_pool(task="detection")
    pool.upload(blobs(6))
    assert len(fresh(pool, "/map")["points"]) == 6
