"""Work that must not grow with the number of pools, snapshots or old labels."""

import random

import pytest

from nextpick_server.api.monitoring import metrics
from nextpick_server.store import layers, past_labels
from nextpick_server.store import pools as pool_store
from nextpick_worker.data import label_cache
from tests.server.costs.conftest import statements
from tests.support.api import blobs, ok


def test_more_pools_take_no_more_statements_and_only_the_latest_have_histograms(
    service, http, ranked, monkeypatch
):
    counts = []
    for _ in range(2):
        pools = [ranked(size) for size in (3, 4, 5)]
        pools[1].take("a", 2)
        with statements(service) as seen:
            listed = ok(http.get("/pools"))["data"]
            http.get("/metrics")
        counts.append(sum("offers" in statement or "layers" in statement for statement in seen))
    assert counts[0] == counts[1]
    found = [(pool["counts"]["leased"], pool["ranking"]["depth"]) for pool in listed[-3:]]
    assert found == [(0, 3), (2, 2), (0, 5)]
    monkeypatch.setattr(metrics, "TIMED_POOLS", 2)
    text = http.get("/metrics").text
    assert [f'phase="run",pool="{pool.name}"' in text for pool in pools] == [False, True, True]
    assert f'nextpick_jobs_total{{pool="{pools[0].name}"' in text


def test_many_small_snapshots_are_loaded_with_few_statements(service, new_pool):
    pool, items = new_pool(), blobs(12)
    for item in [*items, items[0] | {"embedding": [50] * 8}]:
        pool.upload([item])
    pool.label({"i1": "a"})
    job = pool.start_job(strategy="kcenter-greedy", batch_size=1)
    with pytest.MonkeyPatch.context() as patch:
        reads, read = [], layers._read
        patch.setattr(layers, "_read", lambda *given: reads.append(given) or read(*given))
        service.run_jobs()
    assert (len(reads), pool.results(job)[0]["id"]) == (1, "i0")


@pytest.mark.parametrize("quota", [1, 3])
def test_kept_labels_follow_every_change_and_are_seldom_parsed_again(service, ranked, quota, monkeypatch):
    pool, rng, whole = ranked(120, labels_per_item=quota), random.Random(quota), []
    read = past_labels.consensus_at
    monkeypatch.setattr(
        past_labels, "consensus_at", lambda *given: whole.append(len(given) == 2) or read(*given)
    )
    pool.label({str(n): "x" for n in range(100)}, "a")
    for step in range(20):
        changes = {str(n): rng.choice(["x", "y", None]) for n in rng.sample(range(85, 120), 2)}
        pool.label(changes, rng.choice("abc"))
        if step == 10:
            ok(pool.post("/erasures", {"ids": ["5"]}))
        with service.db.read() as conn:
            record = pool_store.get(conn, pool.name)
            kept = label_cache.consensus(service.db, conn, record)
            assert list(kept.items()) == list(read(conn, record).items())
    assert 2 <= sum(whole) <= 6
