import numpy as np
import pytest
import torch

from nextpick_engine.monitor import Monitor
from nextpick_engine.numerics import mala
from nextpick_engine.numerics.mixture import Mixture, fit_mixture

MEANS, WEIGHTS, VARIANCE = np.array([[-4.0, 0], [3, 1], [4, -1]]), np.array([0.2, 0.5, 0.3]), 0.6
MIXTURE = Mixture(torch.tensor(MEANS), torch.tensor(WEIGHTS), VARIANCE)


def normal(x, mean, variance):
    return np.prod(np.exp(-((x - mean) ** 2) / (2 * variance)) / np.sqrt(2 * np.pi * variance), axis=-1)


def density(x):
    return WEIGHTS @ normal(x, MEANS, VARIANCE)


def slope(function, x):
    return np.array([np.log(function(x + h) / function(x - h)) / 2e-5 for h in 1e-5 * np.eye(len(x))])


def generator():
    return torch.Generator().manual_seed(0)


def test_mixture_density_and_gradient():
    x = np.array([3.2, 0.1])
    log_density, gradient = MIXTURE.log_density(torch.tensor(x[None]))
    assert float(log_density) == pytest.approx(np.log(density(x)))
    assert gradient[0].numpy() == pytest.approx(slope(density, x), abs=1e-6)


def test_a_fitted_mixture_recovers_its_source():
    rng = np.random.default_rng(0)
    points = np.repeat([[-5.0], [5.0]], [500, 1500], axis=0) + rng.normal(scale=0.5, size=(2000, 1))
    mixture, _ = fit_mixture(torch.tensor(points), 2, rng, Monitor())
    order = mixture.means[:, 0].argsort()
    assert mixture.means[order, 0].tolist() == pytest.approx([-5, 5], abs=0.1)
    assert mixture.weights[order].tolist() == pytest.approx([0.25, 0.75])
    assert mixture.variance == pytest.approx(0.25, rel=0.1)


@pytest.mark.parametrize("jump_chance", [0, 0.3])
@pytest.mark.parametrize("proposed", [[3.4, -0.6], [-3.0, 0.5]], ids=["near", "another mode"])
def test_acceptance_ratio_against_the_formula(jump_chance, proposed):
    step, x, y = 0.9, np.array([2.5, 0.7]), np.array(proposed)

    def target_density(point):
        return density(point) * np.exp(point[0] / 2)

    def q(to, start):
        langevin = normal(to, start + step**2 / 2 * slope(target_density, start), step**2)
        return (1 - jump_chance) * langevin + jump_chance * density(to)

    def state(point):
        point = torch.tensor(point[None])
        log_g, gradient = MIXTURE.log_density(point)
        return mala.State(
            point, mala.Density(log_g + point[:, 0] / 2, gradient + torch.tensor([0.5, 0]), log_g)
        )

    ratio = mala.log_acceptance(state(x), state(y), torch.tensor(step, dtype=torch.float64), jump_chance)
    expected = target_density(y) * q(x, y) / (target_density(x) * q(y, x))
    assert float(ratio) == pytest.approx(np.log(expected), abs=1e-5)


def test_chains_that_start_wrong_reach_the_moments_and_weights_of_the_target():
    wrong = Mixture(MIXTURE.means, torch.tensor([0.8, 0.1, 0.1]), 1.5)

    def target(x):
        return mala.Density(*MIXTURE.log_density(x), wrong.log_density(x)[0])

    samples, _ = mala.sample(target, wrong, 60_000, generator(), Monitor(), chains=2000, burn_in=250)
    mean = WEIGHTS @ MEANS
    covariance = (MEANS - mean).T * WEIGHTS @ (MEANS - mean) + VARIANCE * np.eye(2)
    assert float((samples[:, 0] < 0).double().mean()) == pytest.approx(0.2, abs=0.02)
    assert samples.mean(0).numpy() == pytest.approx(mean, abs=0.15)
    assert np.cov(samples.T) == pytest.approx(covariance, rel=0.08, abs=0.05)


@pytest.mark.parametrize("dimensions", [1, 100])
def test_langevin_steps_alone_adapt_and_sample_a_gaussian_without_bias(dimensions):
    # Without the accept step, the variance at this step size would be too large by a sixth or more.
    gaussian = Mixture(torch.full((1, dimensions), 2.0), torch.ones(1), 0.25)
    start = Mixture(gaussian.means + 0.2, gaussian.weights, 0.5)
    samples, diagnostics = mala.sample(
        mala.mixture_target(gaussian), start, 30_000, generator(), Monitor(), burn_in=100, jump_chance=0
    )
    assert samples.shape == (30_000, dimensions)
    assert float(samples.mean()) == pytest.approx(2, abs=0.015)
    assert float(samples.var()) == pytest.approx(0.25, rel=0.03)
    assert diagnostics.acceptance == pytest.approx(0.574, abs=0.03)
    assert diagnostics.r_hat < 1.15


def test_r_hat_tells_chains_that_disagree():
    trace = torch.randn(200, 8, generator=generator())
    assert mala.r_hat(trace) == pytest.approx(1, abs=0.01)
    assert mala.r_hat(trace + torch.arange(8)) > 2
