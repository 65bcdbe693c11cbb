from tests.insights.pools import filled, label_truly, truth
from tests.support.api import ok, refused


def similar(pool, ids, **body):
    return pool.results(pool.finish(ok(pool.post("/similar", {"ids": ids, **body}))))


def test_finds_are_unlabelled_and_like_an_example(new_pool):
    pool = filled(new_pool, 30)
    label_truly(pool, ["i1", "i4"])
    found = similar(pool, ["i1", "i2"], limit=17)
    assert {result["id"] for result in found} == {f"i{n}" for n in range(5, 30) if n % 3}
    assert all(truth(r["id"]) == "bc"[r["explanation"]["example"] - 1] and r["score"] > 0.7 for r in found)
    assert [r["score"] for r in found] == sorted((r["score"] for r in found), reverse=True)
    assert pool.take() == []
    refused(pool.post("/similar", {"ids": ["nobody"]}), 422, "unknown_item")


def test_offered_finds_stay_ahead_of_every_ranking(new_pool):
    pool = filled(new_pool, 30)
    pool.run_job(strategy="random")
    found = [result["id"] for result in similar(pool, ["i1"], limit=3, offer=True)]
    pool.run_job(strategy="random")
    assert pool.take("p", 30)[:3] == found
    label_truly(pool, found[:1], "p")
    assert pool.get("/labels")["data"][0]["origin"]["strategy"] == "similar"
