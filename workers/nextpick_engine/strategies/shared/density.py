"""DW-MALA's density: a mixture fitted to the pool, MALA samples of it, and a kernel density over those."""

from dataclasses import asdict
from typing import Any

from torch import Tensor

from nextpick_engine.context import Context
from nextpick_engine.numerics import mala
from nextpick_engine.numerics.kde import KernelDensity, bandwidth_from_data
from nextpick_engine.numerics.mixture import Mixture, fit_mixture
from nextpick_engine.pool import Rows

COMPONENTS = 2048
"""Fine enough that sparse classes keep modes of their own. With a few hundred, picks shun those classes."""
FIT_ROWS = 12_000
BURN_IN = 10
"""Chains start at draws from the target itself, so burn-in has only the step size to settle."""


def rows_to_fit(context: Context) -> Rows:
    """The unlabelled rows that the mixture is fitted to."""
    return context.sample(context.pool.candidates, FIT_ROWS, "candidates to fit the mixture")


def sample_pool(context: Context, points: Tensor, count: int, scale: float = 1.0) -> Tensor:
    """MALA samples of a mixture fitted to centred and scaled points; `scale` gives the caller's units."""
    with context.monitor.phase("mala"):
        # k-means++ would give outliers components of their own, and so make them look dense.
        mixture, _ = fit_mixture(points, COMPONENTS, context.rng, context.monitor, iterations=1, spread=False)
    # Short runs get a chain for each sample, and long ones 40 samples from each chain.
    chains = max(min(count, 256), 32, count // 40)
    return run_chains(
        context, mala.mixture_target(mixture), mixture, count, scale, chains=chains, burn_in=BURN_IN
    )


def run_chains(
    context: Context, target: mala.Target, jumps: Mixture, count: int, scale: float, **options: Any
) -> Tensor:
    """`mala.sample` with those options. Its figures go into the diagnostics, in the caller's units."""
    with context.monitor.phase("mala"):
        samples, found = mala.sample(target, jumps, count, context.generator, context.monitor, **options)
    own = {"step_size": found.step_size * scale, "components": len(jumps.means)}
    context.diagnostics["mala"] = asdict(found) | own
    return samples


def fit_density(
    context: Context, points: Tensor, *, samples: int, bandwidth: float | None, scale: float = 1.0
) -> KernelDensity:
    """The density of centred and scaled points. `scale` gives the caller's units, those of `bandwidth`."""
    drawn = sample_pool(context, points, samples, scale)
    with context.monitor.phase("kde"):
        width = (
            bandwidth_from_data(points, drawn, context.monitor) if bandwidth is None else bandwidth / scale
        )
        density = KernelDensity(drawn, width, context.monitor)
    context.diagnostics["bandwidth"] = density.bandwidth * scale
    return density
