"""Turns a command's parameters into flags."""

import inspect
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import fields, is_dataclass
from functools import wraps
from inspect import Parameter
from typing import Annotated, Any

from typer import Option, Typer

from nextpick_tools.cli.options import Url
from nextpick_tools.cli.service import connect

Command = Callable[..., None]


class Commands(Typer):
    """Its commands take typer's parameters, and three more kinds.

    `Annotated[T, "Help."]` is an option with that help. A dataclass becomes one flag for each of its fields.
    The parameter `client` becomes the flag `--url`, and the command gets a connection to that service.
    """

    def __init__(self, help: str, **options: Any) -> None:
        super().__init__(help=help, no_args_is_help=True, rich_markup_mode=None, **options)

    def command(self, name: str | None = None, **options: Any) -> Callable[[Command], Any]:
        register = super().command(name, **options)
        return lambda command: register(_with_flags(command))


def _with_flags(command: Command) -> Command:
    own = dict(inspect.signature(command).parameters)
    connects = own.pop("client", None) is not None
    groups: dict[str, Any] = {name: p.annotation for name, p in own.items() if is_dataclass(p.annotation)}
    flags = [
        flag
        for name, parameter in own.items()
        for flag in (inspect.signature(groups[name]).parameters.values() if name in groups else [parameter])
    ]
    if connects:
        flags.append(Parameter("url", Parameter.KEYWORD_ONLY, default=None, annotation=Url))
    flags = list(map(_for_typer, flags))

    @wraps(command)
    def run(**values: Any) -> None:
        for name, group in groups.items():
            values[name] = group(**{field.name: values.pop(field.name) for field in fields(group)})
        with ExitStack() as stack:
            if connects:
                values["client"] = stack.enter_context(connect(values.pop("url")))
            command(**values)

    run.__signature__ = inspect.Signature(flags)  # type: ignore[attr-defined]
    run.__annotations__ = {flag.name: flag.annotation for flag in flags}
    return run


def _for_typer(flag: Parameter) -> Parameter:
    kind: Any = flag.annotation
    if isinstance(help := getattr(kind, "__metadata__", [None])[0], str):
        # A switch that is off by default needs no `--no-` form.
        names = [f"--{flag.name.replace('_', '-')}"] if flag.default is False else []
        kind = Annotated[kind.__origin__, Option(*names, help=help)]
    return flag.replace(kind=Parameter.KEYWORD_ONLY, annotation=kind)
