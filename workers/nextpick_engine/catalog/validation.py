"""JSON values to a strategy's parameters. The API checks them with this too."""

import operator
import sys
from collections.abc import Mapping
from dataclasses import fields
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

from nextpick_engine.catalog.base import Params, Strategy
from nextpick_engine.errors import BadParameter, UnknownParameter

BOUNDS = {
    "ge": (operator.ge, "at least"),
    "gt": (operator.gt, "more than"),
    "le": (operator.le, "at most"),
    "lt": (operator.lt, "less than"),
}
TYPE_WORDS = {
    int: "a whole number",
    float: "a finite number",
    str: "a string",
    bool: "true or false",
    NoneType: "null",
}


def parse_params(strategy: Strategy, values: Mapping[str, Any]) -> Params:
    known = {field.name: field for field in fields(strategy.params)}
    types = get_type_hints(strategy.params)
    for name, value in values.items():
        if name not in known:
            raise UnknownParameter(
                f"{strategy.name} has no parameter {name!r}; it takes {', '.join(known)}", name
            )
        if not _is_of_type(value, types[name]):
            raise BadParameter(f"{name} cannot be {value!r:.100}; it takes {_in_words(types[name])}", name)
        if isinstance(value, int | float):
            _check_bounds(name, value, known[name].metadata)
    frozen: dict[str, Any] = {name: _as_type(value, types[name]) for name, value in values.items()}
    try:
        return strategy.params(**frozen)
    except ValueError as error:
        raise BadParameter(str(error)) from error


def _as_type(value: Any, kind: Any) -> Any:
    if type(value) is int and float in (kind, *get_args(kind)):
        return float(value)
    return tuple(value) if isinstance(value, list) else value


def _check_bounds(name: str, value: float, metadata: Mapping[str, Any]) -> None:
    for key, (holds, words) in BOUNDS.items():
        if key in metadata and not holds(value, metadata[key]):
            raise BadParameter(f"{name} must be {words} {metadata[key]}, not {value}", name)


def _is_of_type(value: Any, kind: Any) -> bool:
    origin, arguments = get_origin(kind), get_args(kind)
    if origin in (Union, UnionType):
        return any(_is_of_type(value, member) for member in arguments)
    if origin is Literal:
        return value in arguments
    if origin is tuple:
        return isinstance(value, list | tuple) and all(_is_of_type(part, arguments[0]) for part in value)
    if kind is float:
        return (type(value) is int or isinstance(value, float)) and abs(value) <= sys.float_info.max
    return type(value) is (NoneType if kind is None else kind)


def _in_words(kind: Any) -> str:
    origin, arguments = get_origin(kind), get_args(kind)
    if origin in (Union, UnionType):
        return " or ".join(map(_in_words, arguments))
    if origin is Literal:
        return " or ".join(map(repr, arguments))
    if origin is tuple:
        return f"a list, each entry {_in_words(arguments[0])}"
    return TYPE_WORDS.get(kind, str(kind))
