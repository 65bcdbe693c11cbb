"""Bad boxes, grids, spans and numbers: a 4xx that names the item, and no change."""

import json

import numpy as np
import pytest

from tests.support.api import npz
from tests.tasks.samples import SAMPLES, box, embedded_items, outputs, region, standing, task_pool

NAN = float("nan")
CELL = [0.2, 0.3, 0.5]


def span(start, end, label="a"):
    return {"start": start, "end": end, "label": label}


BAD_LABELS = {
    "multilabel": [["a", "unknown"], [["a"]], [None], {"a": 1}, [True], 0.5],
    "regression": ["high", [1.0], True, 1e300, 10**400, {"value": 1}],
    "detection": [
        region(0, 0, 5, 5),
        [region(0, 0, 0, 5)],
        [region(0, 0, 5, -5)],
        [region("0", 0, 5, 5)],
        [region(0, 0, 10**400, 5)],
        [region(0, 0, 5, 5, "unknown")],
        [region(0, 0, 5, 5, None)],
        [region(0, 0, 5, 5) | {"angle": 3}],
        [[0, 0, 5, 5]],
    ],
    "tokens": [
        [span(3, 3)],
        [span(4, 2)],
        [span(-1, 2)],
        [span(0, 7)],
        [span(0.5, 2)],
        [span(0, 2, "unknown")],
        [{"start": 0, "end": 2}],
        ["B-a", "O"],
    ],
    "segmentation": [
        [],
        [region(10, 10, 30, 30)],
        [region(0.9, 0, 0.2, 0.2)],
        [region(-0.1, 0, 0.2, 0.2)],
        [region(0, 0, 0, 0.2)],
        [region(0, 0, 0.2, 0.2, None)],
        [region(0, 0, 0.2, 0.2, "unknown")],
        [region(0, 0, 0.2, 0.2), region(0.1, 0.1, 0.2, 0.2)],
        [region(0, 0, 0.2, 0.2), region(0, 0, 0.2, 0.2, "b")],
    ],
}
BAD_OUTPUTS = {
    "multilabel": [{"probabilities": given} for given in ([0.5, 0.5], [0.5, 1.5, 0], [NAN, 0, 0])],
    "regression": [{"spread": given} for given in (-1, NAN, [1], "wide", 1e39)],
    "detection": [
        {"boxes": box(*CELL)},
        {"boxes": [[0, 0, 5, 5]]},
        {"boxes": [box(0.5, 0.5)]},
        {"boxes": [box(0.9, 0.9, 0)]},
        {"boxes": [box(-2.0, 1.0, 0.5)]},
        {"boxes": [box(*CELL, width=-1)]},
        {"boxes": [box(*CELL, x=NAN)]},
        {"boxes": [box(*CELL, x=None)]},
        {"boxes": [box(*CELL, embedding=[1.0])]},
        {"boxes": [box(*CELL, embedding=[1, 2, 3, 4]), box(*CELL)]},
    ],
    "tokens": [
        {"token_probabilities": given}
        for given in ([1 / 7] * 7, [CELL], [[1 / 7] * 7, CELL], [[0.5] * 7], [[NAN] * 7], "O")
    ],
    "segmentation": [
        {"cell_probabilities": [CELL]},
        {"cell_probabilities": [[CELL]]},
        {"cell_probabilities": [[CELL] * 16] * 11 + [[CELL] * 15]},
        {"cell_probabilities": [[[0.5, 0.5]] * 16] * 12},
        {"cell_probabilities": [[[0.5] * 3] * 16] * 12},
        {"cell_embeddings": [[[NAN] * 4] * 16] * 12},
        {"cell_embeddings": [[[1.0] * 3] * 16] * 12},
    ],
}


@pytest.fixture
def pool(new_pool, task):
    pool = task_pool(new_pool, task)
    pool.upload(embedded_items())
    pool.upload(outputs(task))
    return pool


def assert_names(response, item, given):
    assert 400 <= response.status_code < 500, (given, response.text)
    assert response.json().get("item") == item, (given, response.text)
    assert repr(item) in response.json()["detail"]


@pytest.mark.parametrize("task", SAMPLES)
def test_a_bad_label_is_refused_with_the_good_one_beside_it(pool, task):
    good = SAMPLES[task].answer({"id": "i1", "regions": [region(0, 0, 0.5, 0.5)]})
    before = standing(pool)
    for bad in BAD_LABELS[task]:
        assert_names(pool.send_labels({"i1": good, "i2": bad}), "i2", bad)
        assert_names(pool.send([{"id": "i1", "label": good}, {"id": "i2", "label": bad}]), "i2", bad)
    assert standing(pool) == before
    assert pool.label({"i1": good})["recorded"] == 1


@pytest.mark.parametrize("task", SAMPLES)
def test_bad_outputs_change_no_score(pool, task):
    def scores():
        job = pool.run_job(strategy="entropy", seed=0)
        return [(result["id"], result["score"]) for result in pool.results(job)]

    before = standing(pool), scores()
    for bad in BAD_OUTPUTS[task]:
        # The standard library writes NaN, as many callers' programs do.
        body = json.dumps({"items": [*outputs(task, seed=1, count=3), {"id": "i3"} | bad]})
        response = pool.post("/snapshots", content=body, headers={"Content-Type": "application/json"})
        assert_names(response, "i3", bad)
    assert (standing(pool), scores()) == before


@pytest.mark.parametrize("task", ["segmentation"])
def test_bad_grids_in_an_npz(pool):
    ids, good = np.array(["i0", "i1"]), np.full((2, 12, 16, 3), 1 / 3, np.float32)
    before = standing(pool)
    for value in (NAN, 0.9, -4.0):
        bad = good.copy()
        bad[1, 5, 7, 0] = value
        assert_names(pool.post("/snapshots", **npz(ids=ids, cell_probabilities=bad)), "i1", value)
    for bad in (good.transpose(0, 3, 1, 2), good[:, :6]):
        assert_names(pool.post("/snapshots", **npz(ids=ids, cell_probabilities=bad)), "i0", bad.shape)
    flat = pool.post("/snapshots", **npz(ids=ids, cell_probabilities=good[:, 0]))
    assert (flat.status_code, flat.json()["field"]) == (422, "cell_probabilities")
    assert standing(pool) == before
