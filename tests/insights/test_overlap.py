"""Spans and boxes agree by overlap."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nextpick_server.tasks import TASKS
from tests.support.api import ok

AGREEMENT = TASKS["detection"].agreement


def box(x, label="a", width=10, y=0):
    return {"x": x, "y": y, "width": width, "height": 10, "label": label}


def span(x, label="a", width=10):
    return {"start": x, "end": x + width, "label": label}


@pytest.mark.parametrize(("task", "part"), [("detection", box), ("tokens", span)])
def test_near_enough_is_agreement_and_the_rest_goes_to_review(new_pool, task, part):
    pool = new_pool(task=task, labels_per_item=2)
    votes = {
        "near": ([part(0), part(20)], [part(21), part(2)]),
        "one-missed": ([part(0), part(20)], [part(1)]),
        "too-far": ([part(0)], [part(4)]),
        "other-class": ([part(0)], [part(0, "b")]),
        "empty": ([], []),
    }
    pool.upload([{"id": item} for item in votes])
    for place, annotator in enumerate("AB"):
        pool.label({item: pair[place] for item, pair in votes.items()}, annotator)
    team = pool.get("/annotators")
    assert team["agreement"] == pytest.approx((1 + 2 / 3 + 0 + 0 + 1) / 5)
    assert [(one["compared"], one["agreement"]) for one in team["data"]] == [(5, team["agreement"])] * 2
    ok(pool.post("/review", {"decisions": [{"id": "too-far", "label": []}]}))
    assert [item["id"] for item in pool.get("/review")["result"]["items"]] == ["other-class", "one-missed"]


def test_two_near_votes_outweigh_a_later_stray_one(new_pool):
    pool = new_pool(task="detection", labels_per_item=3)
    pool.upload([{"id": "i0"}])
    for annotator, x in (("A", 0), ("B", 1), ("C", 50)):
        pool.label({"i0": [box(x)]}, annotator)
    assert pool.labels() == {"i0": [box(1)]}


def test_a_box_pairs_up_once():
    assert AGREEMENT([box(0)], [box(1), box(2)]) == pytest.approx(2 / 3)
    assert AGREEMENT([box(0), box(0)], [box(0)]) == pytest.approx(2 / 3)


BOXES = st.builds(box, st.integers(0, 12), st.sampled_from("ab"), st.integers(1, 20), st.integers(0, 6))


@settings(max_examples=200, derandomize=True, database=None, deadline=None)
@given(BOXES, BOXES)
def test_a_pair_is_found_as_by_counting_pixels(one, other):
    masks = np.zeros((2, 40, 40), bool)
    for mask, each in zip(masks, (one, other), strict=True):
        mask[each["y"] : each["y"] + each["height"], each["x"] : each["x"] + each["width"]] = True
    pairs = one["label"] == other["label"] and 2 * masks.all(0).sum() >= masks.any(0).sum()
    assert AGREEMENT([one], [other]) == AGREEMENT([other], [one]) == pairs
