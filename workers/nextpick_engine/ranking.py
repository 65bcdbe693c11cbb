"""What a selection returns."""

from dataclasses import dataclass, field
from typing import Any

from nextpick_engine.pool import Rectangle


@dataclass(frozen=True)
class Pick:
    row: int
    score: float
    """Finite. Its meaning is the strategy's own."""
    explanation: dict[str, Any]
    """JSON values: `reason`, a short sentence, and the figures behind the score."""
    regions: tuple[Rectangle, ...] = ()
    predicted_class: int | None = None
    """The most probable class, where the strategy had probabilities."""
    likely_classes: tuple[int, ...] | None = None
    """In a multi-label pool, those that are likelier than not."""


@dataclass(frozen=True)
class Ranking:
    picks: list[Pick]
    """Distinct rows, best first."""
    warnings: list[str] = field(default_factory=list)
    """Fallbacks taken, in sentences for the caller."""
    diagnostics: dict[str, Any] = field(default_factory=dict)
    """Finite JSON values. `mala`: acceptance, step size and convergence. `sample`: sizes, where the
    strategy read only a sample of the pool. `probabilities`: `caller`, `head` or `none`."""
