"""The engine's catalog, as the API shows and enforces it."""

from collections.abc import Mapping
from functools import cache
from typing import Any

from pydantic import TypeAdapter

from nextpick.schemas.jobs import StrategyInfo
from nextpick_engine.catalog import STRATEGIES
from nextpick_engine.catalog.validation import parse_params
from nextpick_engine.errors import BadParameter, UnknownParameter
from nextpick_server.core.errors import Invalid


def resolve_params(strategy: str, given: Mapping[str, Any], task: str) -> dict[str, Any]:
    """The parameters with their defaults filled in, or a refusal."""
    able = ", ".join(name for name, entry in STRATEGIES.items() if task in entry.tasks)
    if strategy not in STRATEGIES:
        raise Invalid(
            "unknown_strategy", f"There is no strategy {strategy!r}. Choose from {able}.", field="strategy"
        )
    if task not in STRATEGIES[strategy].tasks:
        detail = f"{strategy} does not work on a {task} pool. These do: {able}."
        raise Invalid("unsupported_strategy", detail, field="strategy")
    try:
        params = parse_params(STRATEGIES[strategy], given)
    except BadParameter as error:
        code = "unknown_parameter" if isinstance(error, UnknownParameter) else "invalid_parameter"
        field = "params" if error.name is None else f"params.{error.name}"
        raise Invalid(code, f"{error}.", field=field) from None
    return {name: list(value) if isinstance(value, tuple) else value for name, value in vars(params).items()}


@cache
def describe_all() -> list[StrategyInfo]:
    return [
        StrategyInfo(
            name=name,
            summary=entry.summary,
            source=entry.source,
            needs=list(entry.needs),
            tasks=list(entry.tasks),
            params=TypeAdapter(entry.params).json_schema(),
        )
        for name, entry in STRATEGIES.items()
    ]
