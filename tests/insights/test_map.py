import numpy as np
import pytest
import torch
from sklearn.datasets import load_digits
from sklearn.model_selection import cross_val_score
from sklearn.neighbors import KNeighborsClassifier

from nextpick_engine.monitor import Monitor
from nextpick_worker.jobs.maps.projection import project
from tests.insights.pools import filled, fresh, in_arm, label_round, truth
from tests.support.api import ok


def test_the_projection_keeps_classes_apart():
    digits = load_digits()
    points = torch.as_tensor(digits.data[:800] - digits.data.mean(0), dtype=torch.float32)
    plane = project(points, Monitor())
    assert cross_val_score(KNeighborsClassifier(), plane, digits.target[:800]).mean() > 0.9


@pytest.mark.parametrize("shape", [(1, 4), (2, 1), (30, 3)])
def test_identical_points_get_places(shape):
    plane = project(torch.zeros(shape), Monitor())
    assert plane.shape == (shape[0], 2)
    assert np.all((plane >= 0) & (plane <= 1))


def test_the_map_shows_labels_and_picks_and_forgets_what_is_erased(new_pool):
    pool = filled(new_pool, 60, holdout_share=0.2, batch_size=20)
    labelled = {result["id"] for result in label_round(pool, 20)}
    picks = pool.results(pool.run_job(strategy="margin", batch_size=10))
    points = {point["id"]: point for point in fresh(pool, "/map")["points"]}
    assert len(points) == 60
    assert {item for item, point in points.items() if point["state"] == "labelled"} == labelled
    assert all(points[item]["label"] == truth(item) for item in labelled)
    for pick in picks:
        point = points[pick["id"]]
        assert (point["state"], point["rank"]) == ("picked", pick["rank"])
        assert (point["reason"], point["text"]) == (pick["explanation"]["reason"], f"text of {pick['id']}")
        assert point["prediction"] == (None if in_arm([pick], "holdout") else truth(pick["id"]))

    ok(pool.post("/erasures", {"ids": ["i7"]}))
    assert "i7" not in str(pool.get("/map")["result"])
    assert {point["id"] for point in fresh(pool, "/map")["points"]} == points.keys() - {"i7"}
