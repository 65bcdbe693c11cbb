"""Input past a limit is refused by an API process that has too little memory and time to take it in."""

import io
import json
import resource
import socket
import zipfile

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from nextpick_engine.catalog import STRATEGIES
from nextpick_server.work.strategies import describe_all
from tests.support.api import ApiPool, blobs, npz, ok, refused
from tests.support.deployment import Deployment
from tests.support.servers import wait_until

MIB = 2**20
JSON = {"Content-Type": "application/json"}
# Each is a threshold or a scale, and costs the same at any value.
FREE_PARAMETERS = {"min_distance", "budget", "bandwidth", "radius", "delta", "sigma"}


@pytest.fixture(scope="module")
def capped(tmp_path_factory):
    with Deployment(tmp_path_factory.mktemp("capped"), max_upload_bytes=128 * MIB) as service:
        with service.client() as http:
            wait_until(lambda: ok(http.get("/readyz"))["workers"], "the worker")
        resource.prlimit(service.api.pid, resource.RLIMIT_DATA, (1024 * MIB, 1024 * MIB))
        resource.prlimit(service.api.pid, resource.RLIMIT_CPU, (40, 40))
        yield service


@pytest.fixture
def pool(capped):
    with capped.client() as http:
        pool = ApiPool(http)
        pool.upload(blobs(3))
        before = pool.get()
        yield pool
        assert pool.get() == before


def test_a_declared_size_is_refused_before_the_body_comes(capped, pool):
    head = f"POST {pool.path}/snapshots HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/x-npz\r\n"
    with socket.create_connection(("127.0.0.1", capped.port), timeout=60) as connection:
        connection.sendall(f"{head}Content-Length: {10**12}\r\n\r\n".encode())
        assert connection.recv(12) == b"HTTP/1.1 413"


def test_an_overlong_address_gets_a_problem(capped):
    with socket.create_connection(("127.0.0.1", capped.port), timeout=60) as connection:
        connection.sendall(f"GET /pools?cursor={'1' * 70_000} HTTP/1.1\r\nHost: localhost\r\n\r\n".encode())
        head, _, body = connection.makefile("rb").read().partition(b"\r\n\r\n")
    assert head.startswith(b"HTTP/1.1 400")
    assert b"application/problem+json" in head
    assert b"longer than 65,535 bytes" in body
    assert b"request_id" in body


def test_a_body_of_undeclared_size_is_cut_off(pool):
    answer = pool.post("/snapshots", content=(b" " * MIB for _ in range(65)), headers=JSON)
    assert "NPZ" in refused(answer, 413, "body_too_large")["detail"]
    answer = pool.post("/labels", content=(b" " * MIB for _ in range(17)), headers=JSON)
    refused(answer, 413, "body_too_large")


def test_json_that_is_small_but_would_swell_in_memory(pool):
    body = b'{"items":[' + b"{}," * 20_000_000 + b"{}]}"
    refused(pool.post("/snapshots", content=body, headers=JSON), 413, "body_too_large")


def test_an_npz_that_unpacks_past_the_limit(pool):
    body = io.BytesIO()
    with zipfile.ZipFile(body, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        with archive.open("ids.npy", "w") as member:
            np.save(member, np.arange(20_000))
        with archive.open("embeddings.npy", "w") as member:
            np.save(member, np.zeros((20_000, 2048), "f4"))
    answer = pool.post("/snapshots", content=body.getvalue(), headers={"Content-Type": "application/x-npz"})
    refused(answer, 413, "limit_exceeded")


def test_a_parquet_dictionary_that_unpacks_to_gigabytes(pool):
    texts = pa.DictionaryArray.from_arrays(np.zeros(4000, "i4"), ["x" * 900_000])
    body = io.BytesIO()
    pq.write_table(pa.table({"id": np.arange(4000), "text": texts}), body, store_schema=False)
    assert body.tell() < MIB
    headers = {"Content-Type": "application/vnd.apache.parquet"}
    refused(pool.post("/snapshots", content=body.getvalue(), headers=headers), 413, "limit_exceeded")


@pytest.mark.parametrize(
    ("fields", "limit"),
    [
        ({"embedding": [0] * 16_385}, "16,384"),
        ({"probabilities": [1] + [0] * 10_000}, "10,000"),
        ({"id": "x" * 513}, "512"),
        ({"data": json.loads('{"a":' * 40 + "1" + "}" * 40)}, "32"),
        ({"text": "x" * (MIB + 1)}, "1,048,576"),
    ],
    ids=["dimensions", "classes", "id", "depth", "data"],
)
def test_an_item_past_a_limit(pool, fields, limit):
    answer = pool.send([{"id": "i0"} | fields])
    assert answer.json()["code"] == "limit_exceeded"
    assert limit in answer.json()["detail"]


def test_json_nested_without_end(pool):
    for path in ("/snapshots", "/labels"):
        refused(pool.post(path, content=b"[" * 100_000, headers=JSON), 400, "invalid_json")


def test_counts_past_a_limit(pool):
    for answer in (
        pool.patch(batch_size=10_001),
        pool.patch(classes=list(range(10_001))),
        pool.http.post("/jobs", json={"pool": pool.name, "batch_size": 10_001}),
        pool.http.get("/queries/next", params={"pool": pool.name, "limit": 10_001}),
        pool.send_labels(dict.fromkeys(range(10_001), "a")),
    ):
        assert "10000" in refused(answer, 422, "invalid_request")["detail"]


def test_every_parameter_that_costs_time_or_memory_is_bounded(pool):
    tried = set()
    for strategy in describe_all():
        for name, schema in strategy.params["properties"].items():
            numeric = [
                one for one in schema.get("anyOf", [schema]) if one.get("type") in ("integer", "number")
            ]
            if not numeric or (numeric[0]["type"] == "number" and name in FREE_PARAMETERS):
                continue
            assert {"maximum", "exclusiveMaximum"} & numeric[0].keys(), f"{strategy.name}: {name}"
            settings = {"task": STRATEGIES[strategy.name].tasks[0], "strategy": strategy.name}
            answer = pool.http.put("/pools/unmade", json=settings | {"params": {name: 10**12}})
            assert refused(answer, 422, "invalid_parameter")["field"] == f"params.{name}"
            tried.add(name)
    assert "samples" in tried


def test_queued_jobs(capped):
    with capped.client() as http:
        pool = ApiPool(http, queue="unserved")
        pool.upload(blobs(3))
        first, *_ = [pool.start_job() for _ in range(100)]
        answer = http.post("/jobs", json={"pool": pool.name})
        refused(answer, 429, "too_many_jobs")
        assert "Retry-After" in answer.headers
        ok(http.post(f"/jobs/{first['id']}/cancel"))
        pool.start_job()


def test_the_request_rate(tmp_path):
    # A queue that is configured but away spares the start of a worker.
    settings = {"max_requests_per_second": 1, "redis_url": f"unix://{tmp_path}/none"}
    with Deployment(tmp_path, **settings) as service, service.client() as http:
        answer = next(a for a in (http.get("/pools") for _ in range(200)) if not a.is_success)
        refused(answer, 429, "rate_limited")
        assert answer.headers["Retry-After"] == "1"
        wait_until(lambda: http.get("/pools").is_success, "the allowance to come back")


def test_the_largest_batch_goes_all_the_way_round(capped):
    with capped.client() as http:
        pool = ApiPool(http, batch_size=10_000)
        points = np.random.default_rng(0).normal(size=(10_050, 4))
        ok(pool.post("/snapshots", **npz(ids=np.arange(len(points)), embeddings=points)))
        picks = pool.picks()
        assert len(set(picks)) == 10_000
        assert pool.take("a", 10_000) == picks
        assert pool.label(dict.fromkeys(picks, "x"), "a")["labelled"] == 10_000
