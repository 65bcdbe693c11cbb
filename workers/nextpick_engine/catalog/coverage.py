"""Strategies that cover the pool with labelled items."""

from nextpick_engine.catalog.base import Strategy

STRATEGIES: tuple[Strategy, ...] = ()
