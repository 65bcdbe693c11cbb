"""Stacking (Wolpert 1992): weigh the candidates by how well they predict labels that they did not see."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from nextpick_engine.models.network import Link, apply_link, losses
from nextpick_engine.monitor import Monitor
from nextpick_engine.numerics.lbfgs import minimise

STEPS = 25
SPREAD = 1.0
"""The prior's standard deviation for the logarithm of one weight."""
COMMON_SPREAD = 0.5
"""And for that of a factor on all weights, which acts as an inverse temperature."""


@dataclass(frozen=True)
class Candidate:
    method: str
    prior: float
    """Its weight until the labels say otherwise."""
    scores: Tensor
    """Its scores for every point."""
    held_out: Tensor
    """For each labelled point, from a fit without its label."""


def stack(
    candidates: Sequence[Candidate], targets: Tensor, counted: Tensor, link: Link, monitor: Monitor
) -> tuple[list[float], float]:
    """The positive weights and the intercept for which link(Σ weight·scores + intercept) does best.

    `counted` says how much each label counts.
    """
    scores = torch.stack([each.held_out for each in candidates], -1)
    priors = scores.new_tensor([each.prior for each in candidates])
    spreads = scores.new_tensor([SPREAD] * len(candidates) + [COMMON_SPREAD, 1.0])
    # Squared error is a likelihood only in units of the noise.
    noise = float((scores @ priors - targets).square().mean()) if link == "identity" and len(targets) else 1.0
    precision = counted / max(noise, 1e-4)

    def unpacked(unknowns: Tensor) -> tuple[Tensor, Tensor]:
        values = unknowns * spreads
        return priors * (values[:-2] + values[-2]).clamp_max(10).exp(), values[-1]

    def objective(unknowns: Tensor) -> tuple[Tensor, Tensor]:
        weights, intercept = unpacked(unknowns)
        total = scores @ weights + intercept
        errors = precision[:, None] * (apply_link(total, link) - targets)
        slopes = weights * (errors.flatten() @ scores.flatten(0, 1))
        gradient = torch.cat([slopes, slopes.sum()[None], errors.sum()[None]]) * spreads + unknowns
        return precision @ losses(total, targets, link) + unknowns.square().sum() / 2, gradient

    weights, intercept = unpacked(minimise(objective, torch.zeros_like(spreads), STEPS, monitor))
    return weights.tolist(), float(intercept)
