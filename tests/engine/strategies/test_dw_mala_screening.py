import numpy as np
import pytest
import torch

from nextpick_engine.monitor import Monitor
from nextpick_engine.numerics.cell_kde import CellDensity
from nextpick_engine.numerics.kde import KernelDensity
from nextpick_engine.picking import farthest
from nextpick_engine.strategies import dw_mala
from nextpick_engine.strategies.shared import screening
from tests.engine.samples import blobs, make_pool, rows_of, run

POINTS = blobs(3000, width=24)[0]


@pytest.mark.parametrize("bandwidth", [1, 3, 10])
def test_the_estimate_is_unbiased_where_the_far_cells_hold_most_of_the_sum(bandwidth):
    points, samples = torch.tensor(POINTS - POINTS.mean(0)).float().split([300, 2700])
    density = KernelDensity(samples, bandwidth, Monitor())
    estimate = CellDensity(density, np.random.default_rng(0), Monitor()).log_density(points)
    errors = estimate - density.log_density(points)
    assert errors.exp().mean() == pytest.approx(1, abs=0.1)
    assert torch.corrcoef(torch.stack([estimate, estimate - errors]))[0, 1] > 0.9


@pytest.mark.parametrize("labelled", [0, 200])
@pytest.mark.parametrize("params", [{}, {"batch": "top_k"}, {"combine": "sum"}])
def test_screening_gives_the_exact_sums_picks_and_figures(monkeypatch, labelled, params):
    monkeypatch.setattr(dw_mala, "SCREEN_ABOVE", 1000)
    monkeypatch.setattr(screening, "PROBES", 100)
    monkeypatch.setattr(farthest, "SHORTLIST", 32)
    summed, log_density = [], KernelDensity.log_density
    monkeypatch.setattr(
        KernelDensity, "log_density", lambda self, x: summed.append(len(x)) or log_density(self, x)
    )
    pool, params = make_pool(POINTS, labelled=labelled), params | {"samples": 4000}
    screened = run(pool, "dw-mala", 20, params)
    assert sum(summed) < len(POINTS) / 2
    exact = run(pool, "dw-mala", 20, params | {"density": "exact"})
    assert len(set(rows_of(screened)) & set(rows_of(exact))) >= 19
    figures = {pick.row: pick.explanation["log_density"] for pick in exact.picks}
    for pick in screened.picks:
        if pick.row in figures:
            assert pick.explanation["log_density"] == pytest.approx(figures[pick.row], abs=1e-3)
    assert ["estimated" in " ".join(ranking.warnings) for ranking in (screened, exact)] == [True, False]
