"""The other origins whose pages may call the API."""

import re

from fastapi import FastAPI
from starlette.middleware.cors import CORSMiddleware

_SHOWN = (
    "Content-Disposition",
    "Location",
    "Retry-After",
    "X-Predictions-Model",
    "X-Predictions-Stale",
    "X-Request-Id",
)


def origin_pattern(origins: list[str]) -> str:
    return "|".join(re.escape(origin).replace(r"\*", "[a-z0-9.-]+") for origin in origins) or "(?!)"


def allow(app: FastAPI, origins: list[str]) -> None:
    """Call it last, so that a page can also read the refusals of the other middleware."""
    if origins:
        app.add_middleware(
            CORSMiddleware,
            allow_origin_regex=origin_pattern(origins),
            allow_methods=["*"],
            allow_headers=["*"],
            expose_headers=_SHOWN,
        )
