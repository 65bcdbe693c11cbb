import numpy as np
import pytest
import torch
from sklearn import neighbors

from nextpick_engine.monitor import Monitor
from nextpick_engine.numerics.kde import KernelDensity, bandwidth_from_data


@pytest.mark.parametrize(("width", "bandwidth"), [(1, 0.1), (5, 0.7), (40, 3.0)])
def test_against_scikit_learn(width, bandwidth):
    samples, points = np.split(np.random.default_rng(0).normal(size=(2900, width)).astype(np.float32), [2300])
    # One leaf, because the tree's bounds lose digits where the density is small.
    reference = neighbors.KernelDensity(bandwidth=bandwidth, leaf_size=3000).fit(samples)
    ours = KernelDensity(torch.tensor(samples), bandwidth, Monitor()).log_density(torch.tensor(points))
    assert ours.numpy() == pytest.approx(reference.score_samples(points), abs=1e-3)


def test_768_dimensions_at_bandwidth_1_do_not_underflow():
    samples, points = torch.randn(2, 50, 768, generator=torch.Generator().manual_seed(0))
    ours = KernelDensity(samples, 1.0, Monitor()).log_density(points)
    squared = torch.cdist(points.double(), samples.double()).square()
    exact = (-squared / 2).logsumexp(1) - np.log(50) - 384 * np.log(2 * np.pi)
    assert ours.numpy() == pytest.approx(exact.numpy(), abs=1e-2)
    assert len(ours.unique()) == 50


def test_the_bandwidth_does_not_collapse_in_one_dimension():
    samples = torch.randn(20_000, 1, generator=torch.Generator().manual_seed(0))
    points = torch.linspace(-2, 2, 50)[:, None]
    density = KernelDensity(samples, bandwidth_from_data(points, samples, Monitor()), Monitor())
    truth = (-(points[:, 0] ** 2) / 2).exp() / np.sqrt(2 * np.pi)
    assert density.log_density(points).exp().numpy() == pytest.approx(truth.numpy(), abs=0.02)
