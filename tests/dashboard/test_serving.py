import re

import pytest
from pydantic import ValidationError

from nextpick_server.core.settings import Settings
from tests.support.api import ok, refused


@pytest.mark.parametrize("path", ["/", "/docs"])
def test_a_page_needs_no_key_and_has_a_strict_policy(service, image_host, path):
    with service.client(headers={}) as http:
        response = http.get(path)
    policy = dict(rule.split(" ", 1) for rule in response.headers["content-security-policy"].split("; "))
    assert response.status_code == 200
    assert policy.pop("img-src") == {"/": f"data: {image_host}", "/docs": "data:"}[path]
    assert policy.pop("require-trusted-types-for", None) == {"/": "'script'", "/docs": None}[path]
    assert policy["default-src"] == policy["frame-ancestors"] == "'none'"
    assert set(policy.values()) == {"'none'", "'self'"}


def test_files_are_revalidated_and_data_needs_a_key(service):
    with service.client(headers={}) as http:
        script = http.get("/dashboard/main.js")
        assert script.headers["cache-control"] == "no-cache"
        again = http.get("/dashboard/main.js", headers={"If-None-Match": script.headers["etag"]})
        assert again.status_code == 304
        refused(http.get("/dashboard/missing.js"), 404, "not_found")
        refused(http.get("/keys/current"), 401, "key_required")


def test_a_browser_keeps_a_file_only_under_the_digest_that_the_page_names(http):
    (script,) = re.findall(r'src="(dashboard/@\w+/main.js)"', http.get("/").text)
    assert "immutable" in http.get(f"/{script}").headers["cache-control"]
    of_another_release = http.get("/dashboard/@0123/main.js")
    assert (of_another_release.status_code, of_another_release.headers["cache-control"]) == (200, "no-cache")


def test_a_key_learns_what_it_may_do(http):
    scopes = ["read", "annotate", "write", "admin"]
    unset = dict.fromkeys(["id", "pools", "annotator"])
    assert ok(http.get("/keys/current")) == {"name": "NEXTPICK_ADMIN_KEY", "scopes": scopes, **unset}


def test_image_origins_are_tidied(monkeypatch):
    monkeypatch.setenv("NEXTPICK_IMAGE_ORIGINS", "https://Images.example.org/, http://*.example.org:8080")
    assert Settings().image_origins == ["https://images.example.org", "http://*.example.org:8080"]


@pytest.mark.parametrize("origin", ["*", "example.org", "https://example.org/a", "https://a; script-src *"])
def test_only_origins_can_enter_the_policy(origin):
    with pytest.raises(ValidationError, match="is not an origin"):
        Settings(image_origins=origin)
