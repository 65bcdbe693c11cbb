"""The service behind a proxy, and under a page of another origin."""

import pytest

from tests.support.api import ApiPool, blobs, ok, refused

PAGE = "https://label.example.org"


@pytest.mark.parametrize(
    ("settings", "headers", "passed_on"),
    [
        ({"root_path": "/ml/nextpick/"}, {}, ""),
        ({"root_path": "/ml/nextpick"}, {}, "/ml/nextpick"),
        ({}, {"X-Forwarded-Prefix": "/ml/nextpick"}, ""),
    ],
)
def test_a_path_prefix(start_service, settings, headers, passed_on):
    service = start_service(worker=False, **settings)
    with service.client(base_url=service.url + passed_on, headers=headers) as http:
        pool = ApiPool(http)
        pool.upload(blobs(3))
        started = http.post("/jobs", json={"pool": pool.name})
        assert started.headers["Location"] == f"/ml/nextpick/jobs/{ok(started)['id']}"
        assert ok(http.get("/openapi.json"))["servers"] == [{"url": "/ml/nextpick"}]
        assert [http.get(path).status_code for path in ("/", "/docs", "/dashboard/main.js")] == [200] * 3


def test_a_prefix_from_a_header_is_a_plain_path_and_holds_for_one_request(start_service):
    with start_service(worker=False).client() as http:
        ok(http.get("/openapi.json", headers={"X-Forwarded-Prefix": "/first"}))
        assert "servers" not in ok(http.get("/openapi.json", headers={"X-Forwarded-Prefix": "//example.org"}))


@pytest.mark.parametrize("keys", [{}, {"admin_key": "long enough"}])
def test_only_listed_origins_may_call_from_a_page(start_service, keys):
    service = start_service(worker=False, cors_origins=f"{PAGE},https://*.example.net", **keys)
    asking = {"Access-Control-Request-Method": "POST", "Access-Control-Request-Headers": "authorization"}
    with service.client() as http:
        pool = ApiPool(http)
        for origin in (PAGE, "https://a.example.net"):
            page = {"Origin": origin, "Sec-Fetch-Site": "cross-site"}
            answers = (
                http.options(f"{pool.path}/labels", headers=page | asking),
                http.get("/queries/next", params={"pool": pool.name}, headers=page),
                http.get("/pools/none", headers=page),
            )
            assert [answer.status_code for answer in answers] == [200, 200, 404]
            assert {answer.headers["Access-Control-Allow-Origin"] for answer in answers} == {origin}
            assert "Retry-After" in answers[-1].headers["Access-Control-Expose-Headers"]
        for origin in (f"{PAGE}.example.com", "https://example.net", "null"):
            assert http.options(pool.path, headers={"Origin": origin} | asking).status_code == 400
            answer = http.get(pool.path, headers={"Origin": origin})
            assert "Access-Control-Allow-Origin" not in answer.headers
            if not keys:
                refused(answer, 403, "local_only")
