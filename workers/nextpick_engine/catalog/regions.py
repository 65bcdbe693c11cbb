"""Strategies that pick regions of an image."""

from nextpick_engine.catalog.base import Strategy

STRATEGIES: tuple[Strategy, ...] = ()
