"""DW-MALA, its ablations, and coverage of MALA samples."""

from nextpick_engine.catalog.base import Strategy

STRATEGIES: tuple[Strategy, ...] = ()
