"""The service behind a proxy, and under a page of another origin."""

from contextlib import ExitStack, closing

import numpy as np
import pytest

from nextpick import Client
from tests.support.api import ApiPool, blobs, ok, refused
from tests.support.middlemen import Nginx
from tests.support.servers import NotInstalled

PAGE = "https://label.example.org"
KEY = {"admin_key": "long enough"}


@pytest.mark.parametrize(
    ("settings", "headers", "passed_on"),
    [
        ({"root_path": "/ml/nextpick/"}, {}, ""),
        ({"root_path": "/ml/nextpick"}, {}, "/ml/nextpick"),
        ({}, {"X-Forwarded-Prefix": "/ml/nextpick"}, ""),
    ],
)
def test_a_path_prefix(start_service, settings, headers, passed_on):
    service = start_service(worker=False, **KEY, **settings)
    with service.client(base_url=service.url + passed_on, headers=service.headers | headers) as http:
        pool = ApiPool(http)
        pool.upload(blobs(3))
        started = http.post("/jobs", json={"pool": pool.name})
        assert started.headers["Location"] == f"/ml/nextpick/jobs/{ok(started)['id']}"
        assert ok(http.get("/openapi.json"))["servers"] == [{"url": "/ml/nextpick"}]
        assert [http.get(path).status_code for path in ("/", "/docs", "/dashboard/main.js")] == [200] * 3


def test_a_prefix_from_a_header_is_a_plain_path_and_holds_for_one_request(start_service):
    with start_service(worker=False, **KEY).client() as http:
        ok(http.get("/openapi.json", headers={"X-Forwarded-Prefix": "/first"}))
        assert "servers" not in ok(http.get("/openapi.json", headers={"X-Forwarded-Prefix": "//example.org"}))


@pytest.mark.parametrize("keys", [{}, KEY])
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


@pytest.fixture
def nginx(unavailable):
    def start(service):
        try:
            return stack.enter_context(closing(Nginx(service.url, "/nextpick")))
        except NotInstalled as missing:
            unavailable(str(missing))

    with ExitStack() as stack:
        yield start


@pytest.fixture
def behind_nginx(start_service, nginx):
    with Client(nginx(start_service(worker=False, **KEY)).url, api_key=KEY["admin_key"]) as client:
        yield client


def test_without_a_key_nobody_gets_in_through_the_manuals_nginx(start_service, nginx):
    service = start_service(worker=False)
    with service.client(base_url=nginx(service).url) as http:
        refused(http.get("/pools"), 403, "local_only")


@pytest.mark.parametrize("as_arrays", [True, False])
def test_the_client_uploads_through_nginx_with_its_default_body_limit(behind_nginx, as_arrays):
    client, vectors = behind_nginx, np.random.default_rng(0).normal(size=(2500, 128))
    pool = client.put_pool(f"proxied-{as_arrays}", auto_select=False).name
    if as_arrays:
        snapshot = client.upload_arrays(pool, range(2500), embeddings=vectors)
    else:
        snapshot = client.upload(pool, ({"id": n, "embedding": row} for n, row in enumerate(vectors)))
    assert (snapshot.version, snapshot.added, client.pool(pool).embedding_space.dimension) == (1, 2500, 128)


def test_parts_that_continue_a_file_need_its_beginning_and_keep_to_its_limit(start_service):
    with start_service(worker=False, max_json_bytes=30).client() as http:
        pool = ApiPool(http)
        path = f"{pool.path}/uploads/{ok(pool.post('/uploads'))['id']}"

        def put(number, **query):
            body = {"content": b" " * 20, "headers": {"Content-Type": "application/json"}}
            ok(http.put(f"{path}/parts/{number}", params=query, **body))

        for number in (1, 2):
            put(number, continues=True)
        refused(http.post(f"{path}/commit", json={"parts": 2}), 422, "wrong_parts")
        put(1)
        refused(http.post(f"{path}/commit", json={"parts": 2}), 413, "body_too_large")
