"""The engine's catalog, as the API shows and enforces it."""

from collections.abc import Mapping
from dataclasses import fields
from functools import cache
from typing import Any

from pydantic import BaseModel, Field, TypeAdapter, ValidationError
from pydantic_core import to_json

from nextpick_engine.catalog import STRATEGIES
from nextpick_server.core.errors import Invalid


class StrategyInfo(BaseModel):
    name: str
    summary: str
    source: str
    needs: list[str]
    tasks: list[str]
    params: dict[str, Any] = Field(description="A JSON Schema.")


@cache
def _adapter(strategy: str) -> TypeAdapter[Any]:
    return TypeAdapter(STRATEGIES[strategy].params)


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
    known = [field.name for field in fields(STRATEGIES[strategy].params)]
    for name in given.keys() - set(known):
        detail = f"{strategy} has no parameter {name!r}. It takes {', '.join(known)}."
        raise Invalid("unknown_parameter", detail, field=f"params.{name}")
    try:
        params = _adapter(strategy).validate_json(to_json(given), strict=True)
    except ValidationError as error:
        first = error.errors()[0]
        field = ".".join(["params", *map(str, first["loc"][:1])])
        detail = f"{field}: {first['msg'].removeprefix('Value error, ')}."
        raise Invalid("invalid_parameter", detail, field=field) from None
    resolved: dict[str, Any] = _adapter(strategy).dump_python(params, mode="json")
    return resolved


@cache
def describe_all() -> list[StrategyInfo]:
    return [
        StrategyInfo(
            name=name,
            summary=entry.summary,
            source=entry.source,
            needs=list(entry.needs),
            tasks=list(entry.tasks),
            params=_adapter(name).json_schema(),
        )
        for name, entry in STRATEGIES.items()
    ]
