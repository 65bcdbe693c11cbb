"""While the database is read-only, writes are refused and the rest goes on. Afterwards all is as before."""

import pytest

from tests.support.api import ApiPool, blobs, ok, refused
from tests.support.deployment import Deployment
from tests.support.read_only import read_only, read_only_file
from tests.support.servers import NotInstalled, wait_until

TEXTS = [{"id": f"{letter}{n}", "text": " ".join(letter * n)} for letter in "az" for n in range(40, 50)]


@pytest.fixture(autouse=True)
def _files_can_be_made_read_only(tmp_path, unavailable):
    try:
        with read_only_file(tmp_path):
            pass
    except NotInstalled as missing:
        unavailable(str(missing))


def train(pool):
    assert pool.finish(ok(pool.post("/models", {})))["state"] == "succeeded"


@pytest.mark.parametrize("setup", ["embedded", "production"])
def test_a_read_only_spell(tmp_path, request, setup):
    tiny = pytest.importorskip("tests.embedding.tiny")
    model = tiny.text_model(tmp_path / "model", 16)
    postgres = request.getfixturevalue("postgres") if setup == "production" else None
    with Deployment(tmp_path, postgres, embedders=model) as service, service.client() as http:
        pool = ApiPool(http, embedder=model)
        pool.upload(TEXTS)
        pool.label({item["id"]: item["id"][0] for item in TEXTS[::2]})
        train(pool)
        predicted = ok(pool.post("/predict", {"items": TEXTS}))
        (worker,) = service.ready_workers()

        with read_only(service):
            refusal = pool.send_labels({"a41": "a"})
            assert "read-only" in refused(refusal, 503, "database_unavailable")["detail"]
            assert "Retry-After" in refusal.headers
            assert ok(http.get("/readyz"))["status"] == "degraded"
            assert len(pool.labels()) == 10
            assert ok(pool.post("/predict", {"items": TEXTS})) == predicted
            # Its supervisor cannot record the death, and starts another all the same.
            service.ready_workers()[worker].kill()
            wait_until(lambda: set(service.ready_workers()) - {worker}, "another worker")

        wait_until(lambda: pool.send_labels({"a41": "a"}).is_success, "a label")
        assert ok(http.get("/readyz"))["status"] == "ok"
        assert len(pool.picks(strategy="random")) == 9
        assert ok(pool.post("/predict", {"items": TEXTS})) == predicted


@pytest.mark.parametrize("database", ["sqlite", "postgres"])
def test_every_read_goes_on_even_where_it_would_start_a_job(start_service, request, database):
    postgres = request.getfixturevalue("postgres") if database == "postgres" else None
    service = start_service(postgres, worker=False, housekeeping_seconds=600)
    with service.client() as http:
        pool = ApiPool(http, strategy="random", batch_size=5, auto_select=True)
        pool.upload(blobs(30))
        pool.label({f"i{n}": "abc"[n % 3] for n in range(9)})
        service.run_jobs()
        pool.take("annotator", 5)
        paths = [
            path.replace("{pool}", pool.name)
            for path, operations in ok(http.get("/openapi.json"))["paths"].items()
            if "get" in operations
        ]
        paths.append(f"/queries/next?pool={pool.name}")
        with read_only(service):
            statuses = {path: http.get(path).status_code for path in paths if "{" not in path}
        assert len(statuses) > 20
        assert {path: status for path, status in statuses.items() if status >= 500} == {}
