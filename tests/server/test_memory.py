"""Small requests that could swell in memory or on disk."""

import gc
import gzip
import json
import resource
import weakref
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import pytest
import sqlalchemy as sa

from nextpick.schemas.exports import ExportQuery
from nextpick_server.api.exports import service as exports
from nextpick_server.api.exports.columns import Plan
from nextpick_server.api.labels import intake
from nextpick_server.core import memory
from nextpick_server.core.db import Database
from nextpick_server.core.tables import chunks, layers, pools
from nextpick_server.store import pools as pool_store
from nextpick_server.web import bodies
from tests.support.api import ApiPool, npz, ok, refused
from tests.support.deployment import Deployment
from tests.support.servers import wait_until

MIB = 2**20


@pytest.fixture(scope="module")
def capped(tmp_path_factory):
    folder = tmp_path_factory.mktemp("capped")
    # A queue that is configured but away spares the start of a worker.
    with Deployment(folder, redis_url=f"unix://{folder}/none") as service, service.client() as http:
        resource.prlimit(service.api.pid, resource.RLIMIT_DATA, (768 * MIB, 768 * MIB))
        yield http


def many(count, value):
    return dict.fromkeys(map(str, range(count)), value)


@pytest.mark.parametrize(
    ("method", "path", "body", "code"),
    [
        ("PATCH", "", lambda: many(600_000, 1), "unknown_field"),
        ("POST", "/snapshots", lambda: many(600_000, 1) | {"items": []}, "unknown_field"),
        ("PATCH", "", lambda: {"filter": many(100_000, [[]])}, "invalid_request"),
        ("POST", "/classes", lambda: {"rename": many(600_000, None)}, "invalid_request"),
        ("POST", "/labels", lambda: {"labels": [{"id": 1, "label": [np.nan] * 10**6}]}, "invalid_item"),
        ("POST", "/labels", lambda: {"labels": [many(90, 1)] * 10_000}, "invalid_request"),
    ],
)
def test_a_body_full_of_faults_gets_its_refusal(capped, method, path, body, code):
    pool = ApiPool(capped)
    pool.upload([{"id": 1}])
    answer = capped.request(
        method, pool.path + path, content=json.dumps(body()), headers={"Content-Type": "application/json"}
    )
    refused(answer, 422, code)


@pytest.mark.parametrize(
    ("media_type", "head"), [("text/csv", "id,embedding\n1,"), ("application/jsonl", "[")]
)
def test_a_long_line_is_refused_before_it_is_parsed(capped, media_type, head):
    body = {"content": head + "[] " * 3 * MIB, "headers": {"Content-Type": media_type}}
    assert "8,388,608" in refused(ApiPool(capped).post("/snapshots", **body), 413, "limit_exceeded")["detail"]


def test_a_small_gzipped_document_of_countless_values_is_refused(capped):
    body = {"content": gzip.compress(b"[" + b"{}," * 20 * MIB + b"{}]", 1)}
    answer = capped.post(
        f"{ApiPool(capped).path}/snapshots?filename=x.json.gz",
        headers={"Content-Type": "application/gzip"},
        **body,
    )
    assert "Too many values" in refused(answer, 413, "limit_exceeded")["detail"]


def test_a_grid_is_limited_by_its_size_with_all_the_classes(capped):
    pool = ApiPool(capped, task="segmentation", classes=list(range(10_000)))
    body = npz(ids=["a"], cell_probabilities=np.full((1, 200, 200, 2), 0.5), classes=[0, 1])
    assert refused(pool.post("/snapshots", **body), 422, "limit_exceeded")["item"] == "a"


def test_probabilities_for_a_few_of_many_classes(new_pool):
    pool = new_pool(classes=list(range(10_000)))
    chance = np.linspace(0.99, 0.51, 200)
    body = npz(ids=np.arange(200), probabilities=np.c_[chance, 1 - chance], classes=[9999, 7])
    ok(pool.post("/snapshots", **body))
    results = pool.results(pool.run_job(strategy="margin", batch_size=200))
    assert [(r["id"], r["prediction"]) for r in results] == [(str(n), "9999") for n in range(199, -1, -1)]


def test_big_items_come_in_shorter_answers(new_pool):
    pool = new_pool(embedder=None)
    for start in (0, 35):
        pool.upload([{"id": n, "score": -n, "data": {"blob": "x" * 10**6}} for n in range(start, start + 35)])
    page = pool.get("/items")
    assert (len(page["data"]), len(pool.get("/items", cursor=page["next_cursor"])["data"])) == (67, 3)
    assert len(pool.get("/items", with_data=False)["data"]) == 70
    pool.run_job(strategy="score")
    assert pool.take("a", 100) == [str(n) for n in range(67)]
    assert pool.take("b", 100) == ["67", "68", "69"]
    ok(pool.http.delete(pool.path))


def test_rounds_that_send_only_the_unlabelled_items_do_not_pile_up(new_pool, service):
    pool = new_pool(classes=["a", "b"])
    for done in range(6):
        doubt = done / 20
        pool.upload([{"id": n, "probabilities": [doubt, 1 - doubt]} for n in range(done, 50)])
    stored = (
        sa.select(sa.func.sum(sa.func.length(chunks.c.numbers)))
        .join(layers, layers.c.id == chunks.c.layer_id)
        .join(pools, pools.c.id == layers.c.pool_id)
        .where(pools.c.name == pool.name)
    )

    def holds_one_copy():
        with db.read() as conn:
            return conn.execute(stored).scalar_one() == 50 * 2 * 4

    with closing(Database(service.database_url)) as db:
        wait_until(holds_one_copy, "housekeeping")
    assert pool.picks(strategy="margin")[-5:] == ["4", "3", "2", "1", "0"]


def test_review_and_labels_come_in_shorter_answers_too(start_service, monkeypatch):
    with start_service(worker=False).client() as http:
        pool = ApiPool(http, embedder=None, labels_per_item=2)
        pool.upload([{"id": n, "data": {"blob": "x" * 100}} for n in range(30)])
        for annotator in "ab":
            pool.label(dict.fromkeys(range(30), annotator * 50), annotator)
        monkeypatch.setattr("nextpick_server.store.items._ANSWER_BYTES", 40_000)
        review = pool.get("/review")["result"]
        assert 0 < len(review["items"]) < review["disagreements"] == 30
        for path, total in (("/labels", 30), ("/labels/history", 60)):
            pages = [pool.get(path)]
            while pages[-1]["next_cursor"]:
                pages.append(pool.get(path, cursor=pages[-1]["next_cursor"]))
            assert (len(pages) > 1, sum(len(page["data"]) for page in pages)) == (True, total)


def test_an_export_reads_big_items_a_few_at_a_time(start_service):
    service = start_service(worker=False)
    with service.client() as http:
        pool = ApiPool(http, embedder=None)
        pool.upload([{"id": n, "label": "a", "data": {"blob": "x" * 200_000}} for n in range(30)])
    with service.db.read() as conn:
        record = pool_store.get(conn, pool.name)
    sizes = [len(page["id"]) for page in exports.pages(service.db, Plan(record, ExportQuery()))]
    assert (sum(sizes), max(sizes) <= 5) == (30, True)


def test_a_request_that_waited_for_memory_or_was_refused_leaves_nothing_behind(start_service, monkeypatch):
    kept, shortfalls = [], [1]
    set_aside, add_all = bodies.set_aside, intake.add_all

    def need(_):
        if shortfalls:
            raise memory.Shortfall(shortfalls.pop())

    monkeypatch.setattr(memory, "need", need)
    monkeypatch.setattr(bodies, "set_aside", lambda r, s: kept.append(weakref.ref(r)) or set_aside(r, s))
    monkeypatch.setattr(intake, "add_all", lambda *a: kept.append(weakref.ref(a[2][0])) or add_all(*a))
    with start_service(worker=False).client() as http:
        pool = ApiPool(http)
        gc.disable()
        try:
            pool.get("/review")
            refused(pool.send_labels({"unknown": "a"}), 422, "unknown_item")
            wait_until(lambda: [one() for one in kept] == [None, None], "the answer and the body to go", 5)
        finally:
            gc.enable()


def test_large_bodies_are_parsed_only_as_far_as_the_memory_goes(start_service, monkeypatch):
    monkeypatch.setattr(memory, "BUDGET_BYTES", 8 * MIB)
    free, parse = [], bodies.parse_json
    service = start_service(worker=False)
    budget = service.server.config.app.state.service.memory
    monkeypatch.setattr(bodies, "parse_json", lambda *given: free.append(budget.free) or parse(*given))
    with service.client() as http, ThreadPoolExecutor(6) as threads:
        body = {"labels": [], "unknown": "x" * MIB}
        for answer in threads.map(lambda n: http.post(f"/pools/p{n}/labels", json=body), range(6)):
            refused(answer, 422, "unknown_field")
    assert (free, budget.free) == ([0] * 6, 8 * MIB)
