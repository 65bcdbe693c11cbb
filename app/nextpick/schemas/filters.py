"""Conditions on items' metadata."""

import operator
from typing import Annotated, Any

from pydantic import (
    Field,
    StrictBool,
    StrictFloat,
    StrictInt,
    StrictStr,
    ValidationError,
    ValidatorFunctionWrapHandler,
    WrapValidator,
    model_serializer,
)

from nextpick.schemas.fields import Name, Request, at_most

_MOST_VALUES = 1000

Scalar = StrictBool | StrictInt | Annotated[StrictFloat, Field(allow_inf_nan=False)] | StrictStr | None
Values = Annotated[list[Scalar], Field(max_length=_MOST_VALUES, fail_fast=True)]
Bound = StrictInt | StrictFloat | StrictStr | None

_ORDERS = {"gt": operator.gt, "gte": operator.ge, "lt": operator.lt, "lte": operator.le}


class Comparison(Request):
    not_in: Values | None = None
    gt: Bound = None
    gte: Bound = None
    lt: Bound = None
    lte: Bound = None

    @model_serializer
    def _given(self):  # type: ignore[no-untyped-def]  # An annotation would replace the schema.
        return {name: value for name, value in self if value is not None}


def _in_plain_words(condition: Any, validate: ValidatorFunctionWrapHandler) -> Any:
    """Otherwise the fault named is that of the first form tried: the condition is no boolean."""
    try:
        return validate(condition)
    except ValidationError:
        raise ValueError(
            f"must be a value, a list of up to {_MOST_VALUES:,} values, or an object with any of "
            f"{', '.join(_ORDERS)} (a number or a string) and not_in (a list)"
        ) from None


Filter = Annotated[
    dict[Name, Annotated[Scalar | Values | Comparison, WrapValidator(_in_plain_words)]],
    Field(
        max_length=32,
        description="By metadata field: a value, a list of allowed values, or an object of comparisons.",
    ),
    at_most(32),
]


def matches(value: Any, condition: Any) -> bool:
    """Whether a field's value meets a condition in its JSON form. A list meets it if any element does."""
    if isinstance(condition, dict):
        if _any_equal(value, condition.get("not_in", [])):
            return False
        orders = [(holds, condition[name]) for name, holds in _ORDERS.items() if name in condition]
        return all(_comparable(value, bound) and holds(value, bound) for holds, bound in orders)
    return _any_equal(value, condition if isinstance(condition, list) else [condition])


def _any_equal(value: Any, allowed: list[Any]) -> bool:
    return any(
        element == other and isinstance(element, bool) == isinstance(other, bool)
        for element in (value if isinstance(value, list) else [value])
        for other in allowed
    )


def _comparable(value: Any, bound: Any) -> bool:
    return isinstance(value, str) if isinstance(bound, str) else type(value) in (int, float)
