"""The Metropolis-adjusted Langevin algorithm, with jumps between modes, for many chains at once.

With g a Gaussian mixture and β the chance of a jump, a step proposes from

    q(x′ | x) = (1 − β) N(x′; x + (ε²/2) ∇log π(x), ε² I) + β g(x′)

and accepts with probability min(1, π(x′) q(x | x′) / (π(x) q(x′ | x))).
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from nextpick_engine.monitor import Monitor
from nextpick_engine.numerics.distances import squared_norms
from nextpick_engine.numerics.mixture import Mixture

TARGET_ACCEPTANCE = 0.574
LEAST_DRAWS = 8


class Density(NamedTuple):
    log_target: Tensor
    """log π, up to a constant."""
    gradient: Tensor
    log_jump: Tensor
    """log g, normalised."""


Target = Callable[[Tensor], Density]


class State(NamedTuple):
    x: Tensor
    density: Density


class Outcome(NamedTuple):
    jumped: Tensor
    acceptance: Tensor


@dataclass(frozen=True)
class Diagnostics:
    acceptance: float
    """Of the Langevin proposals, after burn-in."""
    jump_acceptance: float
    step_size: float
    r_hat: float
    """Gelman and Rubin's ratio for log π: near 1 when the chains agree."""
    chains: int
    samples: int


def mixture_target(mixture: Mixture) -> Target:
    """π = g."""

    def target(x: Tensor) -> Density:
        log_density, gradient = mixture.log_density(x)
        return Density(log_density, gradient, log_density)

    return target


def log_proposal(source: State, destination: State, step_size: Tensor, jump_chance: float) -> Tensor:
    """log q(destination | source)."""
    variance = step_size.square()
    residual = (destination.x - source.x).addcmul_(source.density.gradient, variance / -2)
    dimensions = residual.shape[1]
    langevin = -squared_norms(residual) / (2 * variance) - dimensions / 2 * (2 * math.pi * variance).log()
    if jump_chance == 0:
        return langevin
    return torch.logaddexp(
        langevin + math.log1p(-jump_chance), destination.density.log_jump + math.log(jump_chance)
    )


def log_acceptance(current: State, proposed: State, step_size: Tensor, jump_chance: float) -> Tensor:
    """The log of the Metropolis–Hastings ratio."""
    return (
        proposed.density.log_target
        - current.density.log_target
        + log_proposal(proposed, current, step_size, jump_chance)
        - log_proposal(current, proposed, step_size, jump_chance)
    )


def step(
    state: State,
    target: Target,
    jumps: Mixture,
    step_size: Tensor,
    jump_chance: float,
    generator: torch.Generator,
) -> tuple[State, Outcome]:
    """Advance every chain once."""
    x = state.x
    noise = torch.randn(x.shape, generator=generator, device=x.device, dtype=x.dtype)
    choice, threshold = torch.rand(2, len(x), generator=generator, device=x.device)
    jumped = choice < jump_chance
    drifted = torch.addcmul(x, state.density.gradient, step_size.square() / 2)
    centre = torch.where(jumped[:, None], jumps.draw_means(len(x), generator), drifted)
    position = centre.addcmul_(noise, torch.where(jumped, jumps.variance**0.5, step_size)[:, None])
    proposed = State(position, target(position))

    acceptance = log_acceptance(state, proposed, step_size, jump_chance).clamp_max(0).exp().nan_to_num(0)
    accepted = threshold < acceptance
    new, old = proposed.density, state.density
    density = Density(
        torch.where(accepted, new.log_target, old.log_target),
        torch.where(accepted[:, None], new.gradient, old.gradient),
        torch.where(accepted, new.log_jump, old.log_jump),
    )
    return State(torch.where(accepted[:, None], position, x), density), Outcome(jumped, acceptance)


def sample(
    target: Target,
    jumps: Mixture,
    count: int,
    generator: torch.Generator,
    monitor: Monitor,
    *,
    chains: int = 500,
    burn_in: int = 20,
    jump_chance: float = 0.2,
) -> tuple[Tensor, Diagnostics]:
    """Draw `count` points from chains that start at draws from `jumps`. ε adapts only in burn-in."""
    means = jumps.draw_means(chains, generator)
    dimensions, width = means.shape[1], jumps.variance**0.5
    x = means + width * torch.randn(means.shape, generator=generator, device=means.device, dtype=means.dtype)
    state = State(x, target(x))
    step_size = x.new_tensor(1.65 * width * dimensions ** (-1 / 6))
    draws = max(LEAST_DRAWS, -(-count // chains))
    steps = burn_in + draws

    for index in range(burn_in):
        monitor.tick(index / steps)
        state, outcome = step(state, target, jumps, step_size, jump_chance, generator)
        error = _mean(outcome.acceptance - TARGET_ACCEPTANCE, ~outcome.jumped)
        step_size = step_size * (error / (1 + index / 4) ** 0.6).exp()

    points = x.new_empty(-(-count // chains), chains, dimensions)
    trace, outcomes = [], []
    for draw in range(draws):
        monitor.tick((burn_in + draw) / steps)
        state, outcome = step(state, target, jumps, step_size, jump_chance, generator)
        outcomes.append(outcome)
        points[draw % len(points)] = state.x
        trace.append(state.density.log_target)

    jumped, acceptance = (torch.cat(parts) for parts in zip(*outcomes, strict=True))
    diagnostics = Diagnostics(
        acceptance=float(_mean(acceptance, ~jumped)),
        jump_acceptance=float(_mean(acceptance, jumped)),
        step_size=float(step_size),
        r_hat=r_hat(torch.stack(trace)),
        chains=chains,
        samples=count,
    )
    return points.flatten(0, 1)[:count], diagnostics


def r_hat(trace: Tensor) -> float:
    """Of a (draws, chains) record of one quantity."""
    trace = trace.double()
    within, between = trace.var(0).mean().clamp_min(1e-30), trace.mean(0).var()
    return float((1 - 1 / len(trace) + between / within).sqrt())


def _mean(values: Tensor, where: Tensor) -> Tensor:
    return (values * where).sum() / where.sum().clamp_min(1)
