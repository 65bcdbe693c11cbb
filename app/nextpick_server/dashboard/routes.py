"""Serves the pages and their files. These hold no data, so they need no key."""

import hashlib
import mimetypes
from functools import cache
from html import escape
from pathlib import Path
from string import Template

from fastapi import FastAPI, Request
from fastapi.responses import HTMLResponse
from starlette.responses import Response
from starlette.staticfiles import StaticFiles
from starlette.types import Scope

from nextpick_server.web.call import service_of

_FOLDER = Path(__file__).parent
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src {images}; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)
# Not for the API's page: Swagger UI writes the descriptions as HTML.
_NO_HTML_FROM_STRINGS = "; require-trusted-types-for 'script'; trusted-types 'none'"


@cache
def _digest() -> str:
    files = sorted(path for path in (_FOLDER / "static").rglob("*") if path.is_file())
    return hashlib.sha256(b"".join(path.read_bytes() for path in files)).hexdigest()[:12]


class _Files(StaticFiles):
    async def get_response(self, path: str, scope: Scope) -> Response:
        response = await super().get_response(path, scope)
        # During an upgrade, the page may have come from a process with other files.
        is_named = scope["path_params"].get("digest") == _digest()
        response.headers["Cache-Control"] = "max-age=31536000, immutable" if is_named else "no-cache"
        return response


def mount(app: FastAPI) -> None:
    # Windows' registry often calls scripts plain text, which a browser refuses to run as a module.
    mimetypes.add_type("text/javascript", ".js")
    app.add_api_route("/", _dashboard, methods=["GET", "HEAD"], include_in_schema=False)
    app.add_api_route("/docs", _reference, methods=["GET", "HEAD"], include_in_schema=False)
    for prefix in ("/dashboard/@{digest}", "/dashboard"):
        app.mount(prefix, _Files(directory=_FOLDER / "static"))
    app.mount("/swagger", _Files(packages=[("fastapi_offline", "static")]))


def _dashboard(request: Request) -> HTMLResponse:
    service = service_of(request)
    origins = service.settings.image_origins
    html = Template((_FOLDER / "page.html").read_text("utf-8")).substitute(
        keys="required" if service.authenticator.has_keys() else "none",
        image_origins=escape(" ".join(origins)),
    )
    # An edit gives the files new addresses, so a browser need not ask whether each of them has changed.
    _digest.cache_clear()
    html = html.replace('"dashboard/', f'"dashboard/@{_digest()}/')
    # Images from this origin are left out: an item could name a route of the API as its image.
    return _page(html, _POLICY.format(images=" ".join(["data:", *origins])) + _NO_HTML_FROM_STRINGS)


def _reference() -> HTMLResponse:
    return _page((_FOLDER / "reference.html").read_text("utf-8"), _POLICY.format(images="data:"))


def _page(html: str, policy: str) -> HTMLResponse:
    return HTMLResponse(html, headers={"Content-Security-Policy": policy, "Referrer-Policy": "same-origin"})
