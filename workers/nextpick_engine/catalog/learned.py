"""Strategies that train a small network of their own."""

from nextpick_engine.catalog.base import Strategy

STRATEGIES: tuple[Strategy, ...] = ()
