import tracemalloc
from dataclasses import replace
from math import log

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from nextpick_engine.numerics.rectangles import area, has_room, remainder
from nextpick_engine.select import select
from nextpick_engine.strategies import region_shortlist, regions
from nextpick_engine.strategies.shared.windows import best_regions, impurity
from tests.engine.tasks import pools

REGION_STRATEGIES = ["auto", "ri-mala", "ri-pu", "ri-badge", "ri-probcover", "ri-random"]
seeded = settings(max_examples=150, derandomize=True, deadline=None, database=None)
edges = st.lists(st.integers(0, 97), min_size=2, max_size=2, unique=True).map(sorted)
rectangles = st.lists(
    st.builds(lambda x, y: (x[0] / 97, y[0] / 97, (x[1] - x[0]) / 97, (y[1] - y[0]) / 97), edges, edges),
    max_size=8,
)


def run(pool, name, batch=100, **params):
    return select(pool, name, batch, params=params | ({"samples": 100} if name == "ri-mala" else {}))


def two_classes(second, confidence=0.8):
    """A pool of grids in which the cells marked are predicted to be of the second class."""
    p = np.where(second, confidence, 1 - confidence)
    grids = np.stack([1 - p, p], -1).astype(np.float32)
    return pools.bare("segmentation", len(grids), class_count=2, cell_probabilities=grids)


@seeded
@given(rectangles)
def test_the_remainder_is_exactly_what_is_not_taken(taken):
    painted = np.zeros((97, 97), bool)
    for x, y, width, height in np.rint(97 * np.array(taken)).astype(int):
        painted[y : y + height, x : x + width] = True
    rest = remainder(taken)
    assert area(rest) == pytest.approx(1 - painted.mean(), abs=1e-9)
    if rest:
        pools.assert_clear(rest, taken)


@seeded
@given(
    rectangles.filter(has_room), st.integers(1, 20), st.integers(1, 20), st.floats(1e-4, 1), st.integers(1, 3)
)
def test_regions_stay_clear_and_within_the_share(taken, height, width, share, radius):
    scores = np.random.default_rng(0).random((height, width))
    found = [region.rectangle for region in best_regions(scores, taken, share, radius)]
    pools.assert_clear(found, taken)
    assert area(found) <= share * (1 + 1e-8)


def test_impurity_is_the_entropy_of_the_classes_in_the_window():
    values = impurity(torch.eye(3)[torch.tensor([[0, 1, 2, 2, 2]] * 3)], 1)
    mixed = (log(3) - 2 / 3 * log(2)) / log(3)
    assert values[1].tolist() == pytest.approx([log(2) / log(3), 1, mixed, 0, 0], abs=1e-6)


def test_ri_pu_is_impurity_times_mean_entropy():
    second = np.zeros((2, 10, 20), bool)
    second[1, [3, 5, 3, 5], [11, 11, 13, 13]] = True
    [pick] = run(two_classes(second), "ri-pu", 1, share=0.045).picks
    assert pick.row == 1
    assert pick.regions == (pytest.approx((11 / 20, 3 / 10, 3 / 20, 3 / 10)),)
    mixed = -(4 / 9 * log(4 / 9) + 5 / 9 * log(5 / 9)) / log(2)
    assert pick.score == pytest.approx(mixed * -(0.8 * log(0.8) + 0.2 * log(0.2)))


@pytest.mark.parametrize("odd_side", [0, 1])
def test_ri_mala_prefers_the_typical_of_two_equally_impure_places(odd_side):
    second = np.zeros((1, 30, 30), bool)
    second[0, 15, [5, 25]] = True
    embeddings = np.random.default_rng(0).standard_normal((1, 30, 30, 2), np.float32)
    embeddings[0, 14:17, 4 + 20 * odd_side : 7 + 20 * odd_side] += 8
    [pick] = run(replace(two_classes(second), cell_embeddings=embeddings), "ri-mala", share=0.01).picks
    [(x, *_)] = pick.regions
    assert (x < 0.5) == bool(odd_side)


@pytest.mark.parametrize("name", ["auto", "ri-badge", "ri-probcover"])
def test_the_shortlist_is_not_spent_on_one_kind_of_region(name):
    second = np.zeros((6, 12, 24), bool)
    second[:, 1::3, 1::3] = True
    second[:, :, 6:18] = False
    second[:, 6:] = False
    # Each image has four mixed places on the left and four on the right, the left slightly less certain.
    confidence = np.where(np.arange(24) < 12, 0.7, 0.72) + 0.27 * (np.abs(np.arange(24) - 11.5) < 6)
    confidence = np.where(np.arange(12)[:, None] < 6, confidence, 0.99)
    embeddings = 0.1 * np.random.default_rng(0).standard_normal((6, 12, 24, 2), np.float32)
    embeddings[..., :12, 0] += 5
    embeddings[..., 12:, 1] += 5
    pool = replace(two_classes(second, confidence), cell_embeddings=embeddings)

    def on_the_right(strategy):
        return sum(x > 0.5 for pick in run(pool, strategy, share=18 / 288).picks for x, *_ in pick.regions)

    assert on_the_right("ri-pu") == 0
    assert on_the_right(name) > 0


@pytest.mark.parametrize("name", REGION_STRATEGIES)
def test_an_image_comes_back_until_it_is_whole(name):
    taken = {8: list(pools.TAKEN)}
    pool = replace(pools.with_outputs("segmentation"), candidates=np.array([8]), taken_regions=taken)
    rounds = 0
    while picks := run(pool, name, share=0.3).picks:
        pools.assert_clear(picks[0].regions, taken[8])
        assert area(picks[0].regions) <= 0.3 + 1e-8
        taken[8] += picks[0].regions
        rounds += 1
    assert rounds >= 3
    assert area(taken[8]) == pytest.approx(1, abs=1e-3)


@pytest.mark.parametrize("name", REGION_STRATEGIES)
@pytest.mark.parametrize("outputs", [True, False])
def test_the_default_share_is_nearly_used_up_in_every_image(name, outputs, monkeypatch):
    monkeypatch.setattr(region_shortlist, "REGIONS_AT_ONCE", 100)
    pool = (
        two_classes(np.random.default_rng(0).random((4, 64, 64)) < 0.5)
        if outputs
        else pools.bare("segmentation", 4)
    )
    shares = [area(pick.regions) for pick in run(pool, name).picks]
    assert shares == pytest.approx([90 / 4096] * 4)


def test_a_strategy_for_whole_images_asks_for_the_rest_of_each():
    pool = pools.with_outputs("segmentation")
    for pick in run(pool, "kcenter-greedy").picks:
        assert area([*pick.regions, *pool.taken_regions.get(pick.row, ())]) == pytest.approx(1)


def test_a_large_pool_is_sampled_and_says_so(monkeypatch):
    monkeypatch.setattr(regions, "MOST_CELLS", 1200)
    ranking = run(pools.with_outputs("segmentation"), "ri-pu", 2)
    assert ranking.diagnostics["sample"]["images"] == {"used": 10, "of": 31}


@pytest.mark.parametrize("name", ["auto", "ri-mala", "kcenter-greedy"])
def test_the_cells_of_the_pool_are_never_copied_at_once(name, tmp_path):
    shape = (200, 32, 32, 64)
    np.lib.format.open_memmap(tmp_path / "cells.npy", "w+", np.float32, shape)[:, 0, 0, 0] = np.arange(200)
    cells = np.load(tmp_path / "cells.npy", mmap_mode="r")
    pool = replace(two_classes(np.zeros(shape[:3], bool)), cell_embeddings=cells)
    run(pools.with_outputs("segmentation"), name, 1)
    tracemalloc.start()
    picks = run(pool, name, 5).picks
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(picks) == 5
    assert peak < cells.nbytes / 2
