"""Completes the OpenAPI description with what holds for all routes."""

from functools import cache, partial
from typing import Any

from fastapi import FastAPI
from pydantic import BaseModel

from nextpick_server.web.call import MAX_IDEMPOTENCY_KEY
from nextpick_server.web.problems import Problem

_PUBLIC = ("/healthz", "/readyz")
_UNLISTED = "quote"
"""In a client from openapi-python-client, this parameter would shadow a function and break every upload."""
_IDEMPOTENCY_KEY = {
    "name": "Idempotency-Key",
    "in": "header",
    "required": False,
    "description": "A retry with the same key gets the first answer, and changes nothing.",
    "schema": {"type": "string", "maxLength": MAX_IDEMPOTENCY_KEY},
}


def complete(app: FastAPI, snapshot_body: type[BaseModel]) -> None:
    """At the first request for it, since describing every route would slow each start."""
    app.openapi = cache(partial(_described, app, snapshot_body))  # type: ignore[method-assign]


def _described(app: FastAPI, snapshot_body: type[BaseModel]) -> dict[str, Any]:
    description = FastAPI.openapi(app)
    components = description["components"]
    components["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
    snapshot = snapshot_body.model_json_schema(ref_template="#/components/schemas/{model}")
    components["schemas"] |= snapshot.pop("$defs") | {
        snapshot_body.__name__: snapshot,
        "Problem": Problem.model_json_schema(),
    }
    for path, operations in description["paths"].items():
        for method, operation in operations.items():
            if path not in _PUBLIC:
                operation["security"] = [{"key": []}]
            if method != "get":
                listed = [one for one in operation.get("parameters", []) if one["name"] != _UNLISTED]
                operation["parameters"] = [*listed, _IDEMPOTENCY_KEY]
    return description
