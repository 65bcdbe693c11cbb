"""What programs may rely on, as flat facts, and which changes to those facts break a program.

A fact is a name, such as `POST /jobs <- body.batch_size`, with a few properties. `<-` is something that a
program sends, and `->` something that it reads.
"""

import importlib
import inspect
from pathlib import Path

import typer
from pydantic import BaseModel

from nextpick.cli.main import app
from nextpick_server.app.main import create_app
from nextpick_server.core.db import Database
from nextpick_server.core.settings import Settings
from nextpick_server.work.strategies import describe_all

CLIENT_MODULES = (
    "nextpick.client",
    *(f"nextpick.client.{n}" for n in ("errors", "models", "insight_models")),
)
UPPER = ("maximum", "exclusiveMaximum", "maxLength", "maxItems", "maxProperties")
LOWER = ("minimum", "exclusiveMinimum", "minLength", "minItems")


def current(folder: Path):
    settings = Settings(data_dir=folder)
    facts = dict(of_routes(create_app(settings, Database("sqlite:///unopened")).openapi()))
    for strategy in describe_all():
        facts |= of_schema(
            f"strategy {strategy.name} <- params", strategy.params, strategy.params.get("$defs", {})
        )
        facts |= {f"strategy {strategy.name} on {task}": {} for task in strategy.tasks}
    facts |= {f"setting NEXTPICK_{name.upper()}": {} for name in Settings.model_fields}
    return facts | dict(_of_command("nextpick", typer.main.get_command(app))) | dict(_of_client())


def of_routes(description):
    schemas = description["components"]["schemas"]
    for path, methods in description["paths"].items():
        for method, operation in methods.items():
            route = f"{method.upper()} {path}"
            yield route, {}
            for one in operation.get("parameters", ()):
                name = f"{route} <- {one['in']} {one['name']}"
                yield from of_schema(name, one["schema"], schemas, required=one["required"])
            body = operation.get("requestBody", {})
            for media, content in body.get("content", {}).items():
                required = body.get("required", False)
                yield from of_schema(f"{route} <- {media}", content["schema"], schemas, required=required)
            for status, answer in operation["responses"].items():
                if status.startswith("2") or path == "/pools":
                    yield f"{route} -> {status}", {}
                    for media, content in answer.get("content", {}).items():
                        yield from of_schema(
                            f"{route} -> {status} {media}", content.get("schema", {}), schemas
                        )


def _alternatives(schema, schemas):
    if "$ref" in schema:
        return _alternatives(schemas[schema["$ref"].rpartition("/")[2]], schemas)
    return (
        [one for part in schema["anyOf"] for one in _alternatives(part, schemas)]
        if "anyOf" in schema
        else [schema]
    )


def of_schema(name, schema, schemas, *, required=False):
    alternatives = _alternatives(schema, schemas)
    fact = {"types": sorted({one.get("type", "any") for one in alternatives}), "required": required}
    for one in alternatives:
        fact |= {key: one[key] for key in (*UPPER, *LOWER, "pattern", "enum") if key in one}
    yield name, fact | ({"default": schema["default"]} if "<-" in name and "default" in schema else {})
    for one in alternatives:
        for field, inner in one.get("properties", {}).items():
            needed = field in one.get("required", ())
            yield from of_schema(f"{name}.{field}", inner, schemas, required=needed)
        for key in ("items", "additionalProperties"):
            if isinstance(one.get(key), dict):
                yield from of_schema(f"{name}.*", one[key], schemas)


def _of_command(name, command):
    yield name, {}
    arguments = [one for one in command.params if one.param_type_name == "argument"]
    for one in command.params:
        spellings = (
            [f"argument {arguments.index(one)}"] if one in arguments else one.opts + one.secondary_opts
        )
        for spelling in spellings:
            yield f"{name} <- {spelling}", {"required": one.required, "flag": getattr(one, "is_flag", False)}
    for word, inner in getattr(command, "commands", {}).items():
        yield from _of_command(f"{name} {word}", inner)


def _of_client():
    for module in CLIENT_MODULES:
        for name, value in vars(importlib.import_module(module)).items():
            if inspect.isclass(value) and value.__module__ == module and not name.startswith("_"):
                yield from _of_class(f"{module}.{name}", value)


def _of_class(name, kind):
    yield name, {}
    if issubclass(kind, BaseModel):
        yield from ((f"{name} -> {field}", {}) for field in kind.model_fields)
        return
    if issubclass(kind, Exception):
        yield from ((f"{name} is {base.__name__}", {}) for base in kind.__mro__[1:-2])
    for member, function in inspect.getmembers(kind, inspect.isfunction):
        if member.startswith("_") and member not in ("__init__", "__enter__"):
            continue
        yield f"{name}.{member}", {}
        for place, one in enumerate(list(inspect.signature(function).parameters.values())[1:]):
            fact = {
                "required": one.default is one.empty and one.kind not in (one.VAR_KEYWORD, one.VAR_POSITIONAL)
            }
            positional = one.kind is one.POSITIONAL_OR_KEYWORD
            yield f"{name}.{member} <- {one.name}", fact | ({"position": place} if positional else {})


def breaks(old, new):
    """Each way in which a program written against `old` could fail against `new`."""
    found = [f"{name} is gone" for name in old.keys() - new.keys()]
    for name, fact in new.items():
        if name in old:
            compare = _narrowed if "<-" in name else _widened
            found += [f"{name}: {change}" for change in compare(old[name], fact)]
        elif "<-" in name and fact["required"] and _parent(name) in old and not _is_a_choice(name, old):
            found.append(f"{name} is new and required")
    return sorted(found)


def _is_a_choice(name, old):
    """A further media type, on a route that needed a body before."""
    route, _, media = name.partition(" <- ")
    needed = old.get(f"{route} <- application/json", {}).get("required")
    return needed and "/" in media and "." not in media


def _parent(name):
    owner, _, field = name.partition(" <- ")
    return f"{owner} <- {field.rpartition('.')[0]}" if "." in field else owner


def _narrowed(old, new):
    if new["required"] and not old["required"]:
        yield "is now required"
    if "any" not in new.get("types", ()) and set(old.get("types", ())) - set(new.get("types", ())):
        yield "takes fewer types"
    if "enum" in new and not ("enum" in old and set(old["enum"]) <= set(new["enum"])):
        yield "takes fewer values"
    yield from (f"{key} is lower" for key in UPPER if key in new and (key not in old or new[key] < old[key]))
    yield from (f"{key} is higher" for key in LOWER if key in new and (key not in old or new[key] > old[key]))
    if "pattern" in new and new["pattern"] != old.get("pattern"):
        yield "has another pattern"
    yield from (
        f"has another {key}"
        for key in ("default", "position", "flag")
        if key in old and old[key] != new.get(key)
    )


def _widened(old, new):
    if old.get("required") and not new["required"]:
        yield "may now be missing"
    if "any" not in old.get("types", ()) and set(new.get("types", ())) - set(old.get("types", ())):
        yield "may have another type"
    if "enum" in old and not ("enum" in new and set(new["enum"]) <= set(old["enum"])):
        yield "may have another value"
