"""What every strategy in the catalog must do on a classification pool."""

import json
from dataclasses import asdict, replace

import numpy as np
import pytest
import torch

from nextpick_engine.catalog import STRATEGIES
from nextpick_engine.catalog.base import SpaceParams
from nextpick_engine.monitor import Cancelled, Monitor
from tests.engine.samples import (
    CLASSIFIERS,
    LargestTensor,
    blobs,
    make_pool,
    random_probabilities,
    rows_of,
    run,
)

pytestmark = pytest.mark.filterwarnings("error")
every_strategy = pytest.mark.parametrize("name", CLASSIFIERS)
POINTS, LABELS = blobs()
POOL = make_pool(POINTS, LABELS, labelled=12, pending=4)
GIVEN = replace(POOL, probabilities=random_probabilities(len(POINTS)))


def checked(pool, name, size, params=None, *, expected=None, **options):
    """Run, and check what holds of any ranking."""
    ranking = run(pool, name, size, params, **options)
    rows = rows_of(ranking)
    assert len(set(rows)) == len(rows) <= size
    assert set(rows) <= set(pool.candidates.tolist())
    assert all(pick.explanation["reason"] for pick in ranking.picks)
    json.dumps(asdict(ranking), allow_nan=False)
    # Otherwise a strategy that does nothing would pass on the random picks that fill its batch.
    assert not [warning for warning in ranking.warnings if "the rest are random" in warning]
    if not params or expected is not None:
        assert len(rows) == (min(size, len(pool.candidates)) if expected is None else expected)
    return ranking


def assert_own_picks(ranking):
    assert not [warning for warning in ranking.warnings if "random" in warning]


@every_strategy
def test_same_seed_gives_the_same_ranking_and_global_randomness_is_untouched(name):
    state = torch.get_rng_state(), np.random.get_state()[1].copy()
    first = checked(POOL, name, 10, seed=3)
    assert torch.equal(state[0], torch.get_rng_state())
    assert np.array_equal(state[1], np.random.get_state()[1])
    assert_own_picks(first)
    assert checked(POOL, name, 10, seed=3) == first


@every_strategy
@pytest.mark.parametrize(
    "points",
    [
        pytest.param(np.repeat([[0, 0], [1, 1]], 5, axis=0), id="two positions"),
        pytest.param([[1, 2]] * 8 + [[3, 5]], id="eight copies and one other"),
        pytest.param(np.zeros((9, 1)), id="all zero"),
    ],
)
@pytest.mark.parametrize("labelled", [0, 2])
def test_copies_still_fill_the_batch(name, points, labelled):
    checked(make_pool(points, labelled=labelled), name, 6)


@every_strategy
@pytest.mark.parametrize("left", [3, 1, 0])
def test_the_last_items_are_all_given(name, left):
    checked(replace(GIVEN, candidates=GIVEN.candidates[:left]), name, 5)


@every_strategy
def test_probabilities_of_zero_and_one(name):
    probabilities = np.float32([[0, 0.5, 0.5], [1, 0, 0], [0, 0, 1]])[LABELS]
    checked(replace(POOL, probabilities=probabilities), name, 6)
    checked(replace(POOL, probabilities=np.eye(3, dtype=np.float32)[LABELS]), name, 6)


@every_strategy
def test_a_declared_class_without_labels(name):
    assert_own_picks(checked(replace(POOL, labels=POOL.labels % 2 * 2), name, 6))


@every_strategy
@pytest.mark.parametrize("labels", [0, 3], ids=["no labels", "one class"])
def test_a_cold_start_says_what_it_did(name, labels):
    ranking = checked(make_pool(POINTS, np.zeros(len(POINTS), np.int64), labelled=labels), name, 6)
    assert ranking.diagnostics["probabilities"] == "none"
    if "probabilities" in STRATEGIES[name].needs:
        assert any("label" in warning for warning in ranking.warnings)


@every_strategy
@pytest.mark.parametrize("pool", [POOL, GIVEN], ids=["nothing", "probabilities"])
def test_without_embeddings(name, pool):
    ranking = checked(replace(pool, embeddings=None), name, 6)
    if "embeddings" in STRATEGIES[name].needs:
        assert ranking.warnings


@every_strategy
@pytest.mark.parametrize(("factor", "offset"), [(1e36, 0), (1e-30, 0), (1, 1e6)])
def test_huge_tiny_and_offset_values(name, factor, offset):
    assert_own_picks(checked(replace(POOL, embeddings=POINTS * factor + offset), name, 6))


@every_strategy
def test_one_wild_outlier(name):
    points = POINTS.copy()
    points[[5, 50]] = [[1e30], [-3e38]]
    checked(replace(POOL, embeddings=points), name, 6)


@every_strategy
def test_a_read_only_memory_map_whose_unused_rows_are_junk(name, tmp_path):
    pool = replace(GIVEN, candidates=GIVEN.candidates[::2])
    points, probabilities = POINTS.copy(), GIVEN.probabilities.copy()
    points[GIVEN.candidates[1::2]] = probabilities[GIVEN.candidates[1::2]] = np.nan
    np.save(tmp_path / "points.npy", points)
    mapped = np.load(tmp_path / "points.npy", mmap_mode="r")
    assert checked(replace(pool, embeddings=mapped, probabilities=probabilities), name, 6) == run(
        pool, name, 6
    )


@every_strategy
def test_only_candidates_need_probabilities(name):
    probabilities = GIVEN.probabilities.copy()
    probabilities[:16] = np.nan
    assert_own_picks(checked(replace(GIVEN, probabilities=probabilities), name, 6))


@every_strategy
def test_cancelling_stops_a_run_that_has_started(name):
    class CancelledSoon(Monitor):
        ticks = 0

        def tick(self, fraction=None):
            self.ticks += 1
            self.cancelled = self.ticks > 4
            super().tick(fraction)

    with pytest.raises(Cancelled):
        run(GIVEN, name, 10, monitor=CancelledSoon())


@every_strategy
def test_time_is_charged_to_known_phases(name):
    monitor = Monitor()
    checked(POOL, name, 4, monitor=monitor)
    assert {"select"} <= set(monitor.seconds) <= {"train", "mala", "kde", "diversity", "select"}
    assert monitor.current is None


@every_strategy
def test_min_distance_keeps_copies_of_covered_items_and_picks_out(name):
    # Five near-copies at each of 12 places, far from the origin; three places are labelled, one is pending.
    places = 1000 + 10 * blobs(12, 4, classes=12)[0]
    points = np.tile(places, (5, 1)) + np.random.default_rng(0).normal(scale=0.01, size=(60, 4))
    pool = make_pool(points, labelled=3, pending=1)
    ranking = checked(pool, name, 20, {"min_distance": 0.5}, expected=8)
    assert sorted(row % 12 for row in rows_of(ranking)) == list(range(4, 12))
    assert any("short" in warning for warning in ranking.warnings)


@every_strategy
def test_balance_gives_a_small_groups_share_to_the_others(name):
    groups = np.zeros(len(POINTS), np.int64)
    groups[20:22], groups[30:50] = 7, 3
    ranking = checked(replace(GIVEN, groups=groups), name, 13, {"balance_by": "metadata.site"}, expected=13)
    assert sorted(np.unique(groups[rows_of(ranking)], return_counts=True)[1]) == [2, 5, 6]


@every_strategy
def test_balance_by_predicted_class(name):
    ranking = checked(GIVEN, name, 9, {"balance_by": "predicted_class"}, expected=9)
    classes = GIVEN.probabilities[rows_of(ranking)].argmax(1)
    assert np.bincount(classes).tolist() == [3, 3, 3]
    assert [pick.predicted_class for pick in ranking.picks] == classes.tolist()


@every_strategy
def test_a_budget_is_kept_and_used_up(name):
    costs = np.float32([1, 2.5, 40, np.nan])[np.arange(len(POINTS)) % 4]
    ranking = checked(replace(GIVEN, costs=costs), name, 50, {"budget": 12})
    assert 11 < np.nan_to_num(costs, nan=1)[rows_of(ranking)].sum() <= 12


@every_strategy
def test_all_three_options_at_once(name):
    ranking = checked(GIVEN, name, 50, {"budget": 6, "balance_by": "predicted_class", "min_distance": 2})
    rows = rows_of(ranking)
    assert np.bincount(GIVEN.probabilities[rows].argmax(1)).tolist() == [2, 2, 2]
    for turn, row in enumerate(rows):
        assert np.linalg.norm(POINTS[[*range(16), *rows[:turn]]] - POINTS[row], axis=1).min() >= 2


SPREADERS = ["auto", "mala-coverage", "maxherding", "uherding", "typiclust", "probcover", "dw-mala", "dwds"]


@pytest.mark.parametrize("name", [*SPREADERS, "kmeans-center", "kmeans-pp", "kcenter-greedy", "coreset"])
def test_four_far_blobs_get_a_pick_each(name):
    points, labels = blobs(80, classes=4, apart=100)
    assert sorted(labels[rows_of(checked(make_pool(points), name, 4))]) == [0, 1, 2, 3]


@pytest.mark.parametrize("name", [*SPREADERS, "kmeans-pp", "kcenter-greedy", "coreset"])
def test_pending_items_cover_their_blobs(name):
    points, labels = blobs(80, classes=4, apart=100)
    assert sorted(labels[rows_of(checked(make_pool(points, pending=2), name, 2))]) == [2, 3]


@every_strategy
def test_no_item_by_item_matrix_on_118_000_items(name):
    points, labels = blobs(118_000, width=4)
    with LargestTensor() as largest:
        ranking = checked(make_pool(points, labels, labelled=30), name, 5)
    assert largest.values < len(points) ** 2 / 100
    assert ("sample" in ranking.diagnostics) == any("sample" in warning for warning in ranking.warnings)


VARIANTS = [
    *(
        (name, {"space": space})
        for name in CLASSIFIERS
        if issubclass(STRATEGIES[name].params, SpaceParams)
        for space in ("probabilities", "pca")
    ),
    *(("dw-mala", {"distance": distance}) for distance in ("cosine", "knn")),
    ("dw-mala", {"distance": "lpips", "layers": [3, 5]}),
    *(("dw-mala", {"combine": combine}) for combine in ("weighted_sum", "sum", "product")),
    *(("dw-mala", {"alpha": alpha}) for alpha in (0, 1)),
    ("dw-mala", {"samples": 10}),
    ("dw-mala", {"batch": "top_k", "bandwidth": 1}),
    ("dwds", {"batch": "top_k"}),
]
AWKWARD = [
    make_pool(POINTS),
    make_pool(np.zeros((9, 8)), labelled=2),
    make_pool(np.repeat(POINTS[:2], 5, axis=0)),
    replace(GIVEN, candidates=GIVEN.candidates[:1]),
    replace(POOL, embeddings=POINTS * 1e36),
    replace(POOL, embeddings=POINTS * 1e-30),
]


@pytest.mark.parametrize(("name", "params"), VARIANTS, ids=str)
def test_every_variant_on_awkward_pools_and_under_constraints(name, params):
    for pool in AWKWARD:
        ranking = checked(pool, name, 6, params, expected=min(6, len(pool.candidates)))
        if len(pool.labelled) or "probabilities" not in STRATEGIES[name].needs:
            assert_own_picks(ranking)
    constraints = {"budget": 6, "balance_by": "predicted_class", "min_distance": 2}
    rows = rows_of(checked(GIVEN, name, 50, {**params, **constraints}))
    assert np.bincount(GIVEN.probabilities[rows].argmax(1)).tolist() == [2, 2, 2]
    assert np.linalg.norm(POINTS[rows, None] - POINTS[:16], axis=2).min() >= 2
