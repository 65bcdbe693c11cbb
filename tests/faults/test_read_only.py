"""While the database is read-only, writes are refused and the rest goes on. Afterwards all is as before."""

import pytest

from tests.support.api import ApiPool, ok, refused
from tests.support.deployment import Deployment
from tests.support.read_only import read_only
from tests.support.servers import wait_until

TEXTS = [{"id": f"{letter}{n}", "text": " ".join(letter * n)} for letter in "az" for n in range(40, 50)]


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
