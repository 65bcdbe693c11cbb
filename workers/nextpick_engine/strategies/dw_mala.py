"""Diversity-weighted MALA: diversity^α · density^(1 − α), and the paper's variants of it.

Diversity is the distance to the nearest labelled item. Density is a kernel density over MALA samples.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from nextpick_engine.catalog.mala import DwMalaParams
from nextpick_engine.context import Context
from nextpick_engine.errors import SelectionError
from nextpick_engine.numerics.kde import rough_dtype
from nextpick_engine.numerics.space import Space, subsample, unit_length
from nextpick_engine.picking.farthest import Objective, distances_to, mean_distance, pick_farthest, pick_top
from nextpick_engine.strategies.shared.density import fit_density, rows_to_fit
from nextpick_engine.strategies.shared.screening import CandidateDensity

MOST_SAMPLE_VALUES = 2**27
SCREEN_ABOVE = 100_000
LEAST_SAMPLES_TO_SCREEN = 4000
"""With fewer, the estimate costs about as much as the exact sum."""


@dataclass(frozen=True)
class Diversity:
    """factor · (the mean Euclidean distance in `space` to the nearest `neighbours`)^power."""

    space: Space
    factor: float
    power: int = 1
    neighbours: int = 1

    def log(self, distances: Tensor) -> Tensor:
        return distances.double().clamp_min(1e-15).log().mul_(self.power).add_(math.log(self.factor))


def select(context: Context, params: DwMalaParams) -> None:
    space, rows, batch = context.space(params.space), context.candidates, context.batch
    diversity = _diversity(space, params)
    density = _density(context, space, params)
    log_density = density.values
    log_costs = batch.costs(rows).double().log()
    if not len(context.covered):
        reason = "Nothing is labelled, and it lies where the pool is dense."
        if params.batch == "top_k":
            density.refine_best(batch.size, log_costs)
            batch.take_best(rows, log_density - log_costs, reason, log_density=log_density)
            return
        density.refine_best(1)
        first = int(log_density.argmax())
        batch.offer(rows[first], float(log_density[first]), reason, log_density=float(log_density[first]))
        if not batch.picks:
            return
    combine = _combination(context, diversity, density, params)

    def describe(position: int, distance: float, score: float) -> dict[str, Any]:
        return {
            "score": score,
            "reason": "It best combines distance from what is labelled with a dense neighbourhood.",
            "diversity": diversity.factor * distance**diversity.power,
            "log_density": float(density.on_host[position]),
        }

    objective = Objective(
        lambda distances, positions: combine(diversity.log(distances), positions) - log_costs[positions],
        describe,
        diversity.neighbours,
        density.refine,
    )
    (pick_farthest if params.batch == "greedy" else pick_top)(context, diversity.space, rows, objective)


def _density(context: Context, space: Space, params: DwMalaParams) -> CandidateDensity:
    if params.samples * space.width > MOST_SAMPLE_VALUES:
        most = MOST_SAMPLE_VALUES // space.width
        raise SelectionError(f"In {space.width:,} dimensions, samples can be at most {most:,}.")
    points = space.take(rows_to_fit(context))
    density = fit_density(
        context, points, samples=params.samples, bandwidth=params.bandwidth, scale=space.scale
    )
    screen = _screens(context, params, density.bandwidth)
    if screen:
        context.warn(
            "The density was estimated, and summed exactly only for the items that could still be picked, "
            "so a few picks may differ. Set the parameter density to exact for the whole sum."
        )
    candidates = CandidateDensity(context, space, density, screen=screen)
    log_density = candidates.values[candidates.exact]
    if len(log_density) > 1 and log_density.max() - log_density.min() < 1e-5:
        context.warn("Every candidate has the same density, so diversity alone decided. Check the bandwidth.")
    return candidates


def _screens(context: Context, params: DwMalaParams, bandwidth: float) -> bool:
    # Constraints can send top_k to any depth of its order, which would all have to be exact.
    deep = params.batch == "top_k" and context.batch.constrained
    large = len(context.candidates) > SCREEN_ABOVE and params.samples >= LEAST_SAMPLES_TO_SCREEN
    cheaper = context.device.type == "cpu" or rough_dtype(bandwidth, context.device) != torch.float32
    return params.density == "auto" and cheaper and large and not deep


def _diversity(space: Space, params: DwMalaParams) -> Diversity:
    if params.distance == "cosine":
        # 1 − cos is half the squared distance between unit vectors.
        sphere = space.transformed(unit_length)
        return Diversity(sphere, sphere.scale**2 / 2, power=2)
    if params.distance == "lpips":
        if sum(params.layers) != space.width:
            raise SelectionError(
                f"layers add up to {sum(params.layers)}, not to the {space.width} dimensions."
            )
        layers = space.transformed(lambda z: torch.cat([*map(unit_length, z.split(params.layers, 1))], 1))
        return Diversity(layers, layers.scale**2, power=2)
    return Diversity(space, space.scale, neighbours=params.neighbours if params.distance == "knn" else 1)


def _combination(
    context: Context, diversity: Diversity, density: CandidateDensity, params: DwMalaParams
) -> Callable[[Tensor, Tensor], Tensor]:
    """The log of the score, from log diversities and the positions of their rows."""
    log_density = density.values
    a, b = (params.alpha, 1 - params.alpha) if params.combine.startswith("weighted") else (1.0, 1.0)
    if params.combine.endswith("product"):
        return lambda log_diversity, positions: a * log_diversity + b * log_density[positions]
    # A sum needs one scale, so each term is divided by its largest value.
    squared = distances_to(
        diversity.space, subsample(context.candidates), context.covered, diversity.neighbours
    )
    farthest = diversity.log(mean_distance(squared).max())
    density.refine_best(1)
    densest = log_density.max()
    return lambda log_diversity, positions: torch.logaddexp(
        a * (log_diversity - farthest), b * (log_density[positions] - densest)
    )
