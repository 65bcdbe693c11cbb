"""Coverage of MALA samples of π(x)·u(x): a fine mixture over the pool, tilted by the model's uncertainty.

The samples stand for the data that needs covering, so density and diversity are one term.
"""

from dataclasses import replace

import torch
from torch import Tensor

from nextpick_engine.catalog.mala import MalaCoverageParams
from nextpick_engine.context import Context
from nextpick_engine.models.softmax import SoftmaxHead
from nextpick_engine.models.tasks.whole_items import trained_head
from nextpick_engine.numerics import mala
from nextpick_engine.numerics.mixture import Mixture, fit_mixture
from nextpick_engine.numerics.space import Space
from nextpick_engine.picking.herding import in_stages
from nextpick_engine.picking.swaps import cover_with_swaps
from nextpick_engine.pool import Rows
from nextpick_engine.strategies.shared.angles import angular_space
from nextpick_engine.strategies.shared.density import rows_to_fit, run_chains

CANDIDATES = 6000
VARIANCE_SHARE = 0.25
"""Of the residual variance. At full width, samples in many dimensions are far from every item."""
LEAST_UNCERTAINTY = 1e-3
SAMPLES_PER_CHAIN = 4


def select(context: Context, params: MalaCoverageParams) -> None:
    space = context.space()
    angular, to_angular = angular_space(context)
    with context.monitor.phase("mala"):
        target, jumps = _target(context, space, params.components)

    def run_stage(rows: Rows, count: int) -> None:
        chains = max(32, params.samples // SAMPLES_PER_CHAIN)
        samples = run_chains(
            context, target, jumps, params.samples, space.scale, chains=chains, burn_in=6, jump_chance=0.6
        )
        weights = samples.new_ones(len(samples))
        cover_with_swaps(
            context, angular, to_angular(samples), weights, context.sample(rows, CANDIDATES), count
        )

    in_stages(context, run_stage)


def _target(context: Context, space: Space, components: int) -> tuple[mala.Target, Mixture]:
    """The density to sample, and the mixture for its jumps."""
    rows = rows_to_fit(context)
    mixture, clusters = fit_mixture(space.take(rows), components, context.rng, context.monitor, iterations=2)
    mixture = replace(mixture, variance=VARIANCE_SHARE * mixture.variance)
    if not context.has_predictions(otherwise="mala-coverage gave every item the same uncertainty"):
        return mala.mixture_target(mixture), mixture
    if context.predictions.head is not None and (head := trained_head(context.items)):
        return tilted(mixture, head), mixture
    # Any other model is known only at the items, so each component is weighted by its items' uncertainty.
    uncertainty = context.uncertainty(rows).double().cpu()
    uncertainty += LEAST_UNCERTAINTY * uncertainty.mean() + 1e-30
    weights = torch.bincount(clusters.cpu(), uncertainty)
    mixture = replace(mixture, weights=(weights / weights.sum()).to(mixture.weights))
    return mala.mixture_target(mixture), mixture


def tilted(mixture: Mixture, head: SoftmaxHead) -> mala.Target:
    """π·u, with jumps from π."""

    def target(x: Tensor) -> mala.Density:
        log_density, gradient = mixture.log_density(x)
        log_u, u_gradient = log_uncertainty(head, x)
        return mala.Density(log_density + log_u, gradient.add_(u_gradient), log_density)

    return target


def log_uncertainty(head: SoftmaxHead, x: Tensor) -> tuple[Tensor, Tensor]:
    """log u and its gradient, for u = 1 − (p₁ − p₂) plus a floor.

    With logits l, ∂pᵢ/∂l = pᵢ (eᵢ − p), so ∂u/∂l = (p₁ − p₂) p − p₁ e₁ + p₂ e₂.
    """
    p = head.predict(x).clamp_min_(1e-20)
    top, classes = p.topk(2)
    margin = top[:, :1] - top[:, 1:]
    u = 1 - margin + LEAST_UNCERTAINTY
    slope = (margin * p).scatter_add_(1, classes, top * top.new_tensor([-1, 1]))
    return u[:, 0].log(), (slope / u) @ head.weights.T
