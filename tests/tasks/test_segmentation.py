import numpy as np
import pytest

from nextpick_engine.numerics.rectangles import area
from tests.engine.tasks.pools import assert_clear
from tests.support.api import npz, ok, refused
from tests.tasks.samples import rectangles, region, task_pool


def send_grids(pool, ids, shape=(36, 48), seed=0, embedding_shape=None):
    rng = np.random.default_rng(seed)
    arrays = {
        "cell_probabilities": rng.dirichlet(np.ones(3), (len(ids), *shape)).astype(np.float16),
        "cell_embeddings": rng.normal(size=(len(ids), *(embedding_shape or shape), 4)).astype(np.float16),
    }
    return ok(pool.post("/snapshots", **npz(ids=np.array(ids), **arrays)))


def answer(pool, items):
    pool.label({item["id"]: [each | {"label": "a"} for each in item["regions"]] for item in items}, "ann")


@pytest.mark.parametrize("strategy", ["auto", "ri-mala", "ri-pu", "ri-badge", "ri-probcover", "ri-random"])
def test_images_come_back_with_regions_clear_of_all_that_is_labelled(new_pool, strategy):
    pool = task_pool(new_pool, "segmentation", strategy=strategy)
    send_grids(pool, ["one", "two"])
    pool.label({"one": [region(0.013, 0.21, 0.9, 0.666)]})
    for _ in range(3):
        taken = pool.labels()
        results = pool.results(pool.run_job(params={"samples": 100} if strategy == "ri-mala" else {}))
        items = pool.next("ann", 10)["data"]
        assert [item["regions"] for item in items] == [result["regions"] for result in results]
        assert {item["id"] for item in items} == {"one", "two"}
        for item in items:
            assert_clear(rectangles(item["regions"]), rectangles(taken.get(item["id"], [])))
            assert 0.02 < area(rectangles(item["regions"])) <= 0.022
        answer(pool, items)
    assert area(rectangles(pool.labels()["two"])) == pytest.approx(3 * 36 / (36 * 48))


def test_a_held_image_keeps_its_regions_through_a_new_ranking(new_pool):
    pool = task_pool(new_pool, "segmentation")
    send_grids(pool, ["one", "two"])
    pool.run_job()
    [held] = pool.next("ann")["data"]
    send_grids(pool, ["one", "two"], seed=1)
    assert held["id"] not in pool.picks()
    assert pool.next("ann")["data"] == [held]


def test_a_label_beside_the_ranking_withdraws_the_regions_that_it_may_overlap(new_pool):
    pool = task_pool(new_pool, "segmentation")
    send_grids(pool, ["one"])
    pool.run_job()
    pool.label({"one": [region(0, 0, 1, 0.9)]})
    assert pool.next("ann")["reason"] == "needs_job"


def test_regions_add_up_the_same_rectangle_corrects_and_null_retracts_all(new_pool):
    pool = task_pool(new_pool, "segmentation")
    pool.upload([{"id": "one"}])
    left, right = region(0, 0, 0.5, 1), {"x": 0.5, "y": 0, "width": 0.5, "height": 1, "mask": [[0, 2]]}
    pool.label({"one": [left]})
    assert pool.label({"one": [left]})["unchanged"] == 1
    assert pool.get()["counts"]["remaining"] == 1
    assert refused(pool.send_labels({"one": [region(0.4, 0, 0.2, 1)]}), 422, "invalid_label")["item"] == "one"
    pool.label({"one": [right, left | {"label": "b"}]})
    assert pool.labels() == {"one": [left | {"label": "b"}, right]}
    assert pool.next("ann")["reason"] == "exhausted"
    pool.label({"one": None})
    assert pool.picks() == ["one"]


def test_regions_rounded_to_four_decimals_are_taken(new_pool):
    pool = task_pool(new_pool, "segmentation", params={"share": 0.5})
    send_grids(pool, ["one"], shape=(21, 13))
    for _ in range(2):
        pool.run_job()
        [item] = pool.next("ann")["data"]
        rounded = [{side: round(value, 4) for side, value in each.items()} for each in item["regions"]]
        answer(pool, [item | {"regions": rounded}])
    assert area(rectangles(pool.labels()["one"])) > 0.6


def test_all_that_is_asked_for_on_a_fine_grid_can_be_labelled(new_pool):
    pool = task_pool(new_pool, "segmentation", strategy="ri-pu", params={"share": 0.2})
    send_grids(pool, ["one"], shape=(512, 512))
    for _ in range(2):
        job = pool.run_job()
        answer(pool, pool.next("ann")["data"])
    assert any("radius" in warning for warning in job["warnings"])


@pytest.mark.parametrize("strategy", ["auto", "ri-mala", "ri-badge"])
def test_embeddings_may_be_on_a_coarser_grid_than_the_probabilities(new_pool, strategy):
    pool = task_pool(new_pool, "segmentation")
    send_grids(pool, ["one"], embedding_shape=(9, 12))
    job = pool.run_job(strategy=strategy, params={"samples": 100} if strategy == "ri-mala" else {})
    assert len(pool.results(job)[0]["regions"]) == 4


def test_an_image_without_a_grid_does_not_make_the_others_random(new_pool):
    pool = task_pool(new_pool, "segmentation", strategy="ri-pu")
    send_grids(pool, ["one", "two"])
    before = pool.results(pool.run_job())
    pool.upload([{"id": "new"}])
    job = pool.run_job()
    assert pool.results(job) == before
    assert any("no cell_probabilities yet" in warning for warning in job["warnings"])
