"""A strategy with its parameters, written as `dw-mala:alpha=0.5:batch=top_k`."""

import json
import re
from dataclasses import dataclass
from typing import Any

from nextpick_engine.catalog import STRATEGIES
from nextpick_engine.catalog.validation import parse_params
from nextpick_engine.errors import SelectionError
from nextpick_tools.simulation.errors import SimulationError

COMMA_OUTSIDE_BRACKETS = re.compile(r",(?![^\[]*\])")


@dataclass(frozen=True)
class StrategySpec:
    name: str
    """As written."""
    strategy: str
    params: dict[str, Any]


def parse_specs(text: str) -> list[StrategySpec]:
    """Specs with commas between them. A repeated one counts once."""
    names = [name.strip() for name in COMMA_OUTSIDE_BRACKETS.split(text)]
    return [parse_spec(name) for name in dict.fromkeys(names)]


def parse_spec(name: str) -> StrategySpec:
    strategy, *settings = name.split(":")
    able = {
        each.name: each
        for each in STRATEGIES.values()
        if "classification" in each.tasks and "scores" not in each.needs
    }
    if strategy not in able:
        raise SimulationError(
            f"{strategy!r} is no strategy that can be simulated. Choose from {', '.join(able)}."
        )
    params = {}
    for setting in settings:
        key, equals, value = setting.partition("=")
        if not equals:
            raise SimulationError(f"{name}: write a parameter as NAME=VALUE, not {setting!r}.")
        if key in params:
            raise SimulationError(f"{name}: {key} is given twice.")
        params[key] = _value(value)
    try:
        options = parse_params(able[strategy], params)
    except SelectionError as error:
        raise SimulationError(f"{name}: {error}") from error
    if options.budget is not None or options.balance_by not in (None, "predicted_class"):
        raise SimulationError(
            f"{name}: a simulation has no costs for a budget and no metadata to balance by."
        )
    return StrategySpec(name, strategy, params)


def _value(text: str) -> Any:
    try:
        return json.loads(text)
    except ValueError:
        return text
