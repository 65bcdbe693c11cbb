import numpy as np
import pytest
from skactiveml.pool import CoreSet

from nextpick_engine.picking import farthest
from nextpick_engine.select import select
from tests.engine.samples import blobs, make_pool, rows_of


@pytest.mark.parametrize("shortlist", [8, 1024])
@pytest.mark.parametrize(("width", "labelled"), [(2, 1), (16, 500)])
def test_the_same_picks_as_scikit_activeml(monkeypatch, shortlist, width, labelled):
    monkeypatch.setattr(farthest, "SHORTLIST", shortlist)
    points, labels = blobs(4000, width)
    known = np.where(np.arange(4000) < labelled, labels, np.nan)
    expected = CoreSet(random_state=0).query(points.astype(float), known, batch_size=60)
    assert rows_of(select(make_pool(points, labels, labelled), "coreset", 60)) == expected.tolist()


@pytest.mark.parametrize(("factor", "offset"), [(2.0**100, 0), (1, 2.0**20)])
def test_scale_and_offset_change_no_pick(factor, offset):
    # On a grid of eighths, so that float32 holds the moved points exactly.
    points = np.round(blobs(500, apart=10)[0] * 64) / 8
    plain = select(make_pool(points, labelled=5), "coreset", 30)
    moved = select(make_pool(points * factor + offset, labelled=5), "coreset", 30)
    assert rows_of(moved) == rows_of(plain)
    assert moved.picks[0].score == pytest.approx(plain.picks[0].score * factor, rel=1e-4)


def test_under_a_budget_it_is_distance_for_each_unit_of_cost():
    pool = make_pool([[0], [10], [-6]], labelled=1, costs=np.float32([1, 4, 1]))
    assert rows_of(select(pool, "coreset", 2)) == [1, 2]
    assert rows_of(select(pool, "coreset", 2, params={"budget": 5})) == [2, 1]
