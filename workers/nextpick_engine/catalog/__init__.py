"""Every strategy's name, parameters and source. Imports neither torch nor numpy."""

from collections.abc import Mapping
from types import MappingProxyType

from nextpick_engine.catalog import coverage, diversity, learned, mala, regions, scores
from nextpick_engine.catalog.base import TASKS, Params, Strategy

__all__ = ["STRATEGIES", "TASKS", "Params", "Strategy"]

STRATEGIES: Mapping[str, Strategy] = MappingProxyType(
    {
        strategy.name: strategy
        for family in (coverage, mala, diversity, scores, learned, regions)
        for strategy in family.STRATEGIES
    }
)
