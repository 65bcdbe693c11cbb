"""Keeping an error rate, collecting what the model is unsure of, and counting both."""

from contextlib import closing

import numpy as np
import pytest
from typer.testing import CliRunner

from nextpick.client import Client
from nextpick_engine.evaluation.abstention import thresholds
from nextpick_tools.cli.model import app
from tests.support.api import ApiPool, blobs, ok, refused


def overlapping(count, seed):
    rng = np.random.default_rng(seed)
    classes = rng.integers(2, size=count)
    vectors = rng.normal(size=(count, 4))
    vectors[:, 0] += 2 * classes
    return vectors.astype(np.float32), np.array(["a", "b"])[classes]


@pytest.fixture(scope="module")
def pool(embedded):
    with closing(embedded.client()) as http:
        pool = ApiPool(http, holdout_share=0.5, strategy="random", batch_size=900)
        vectors, truth = overlapping(900, seed=0)
        pool.upload([{"id": f"i{n}", "embedding": vector} for n, vector in enumerate(vectors.tolist())])
        pool.run_job()
        pool.take(limit=900)
        pool.label({f"i{n}": name for n, name in enumerate(truth.tolist())})
        pool.finish(ok(pool.post("/models")))
        yield pool


@pytest.fixture
def client(embedded):
    with Client(embedded.url) as connected:
        yield connected


def counted(pool, metric):
    lines = pool.http.get("/metrics").text.splitlines()
    return sum(float(line.split()[-1]) for line in lines if line.startswith(metric) and pool.name in line)


def test_the_answers_keep_the_rate_and_are_counted(pool, client):
    vectors, truth = overlapping(3000, seed=1)
    metrics = ('nextpick_predictions_total{class="a"', "nextpick_abstentions_total")
    before, size = [counted(pool, one) for one in metrics], pool.get()["counts"]
    labels = np.array([one.label for one in client.predict(pool.name, vectors, max_error=0.1).data])
    answered = np.array([label is not None for label in labels])
    assert (labels != truth)[answered].mean() <= 0.1
    assert 0.4 < answered.mean() < 0.9
    gained = [counted(pool, one) - was for one, was in zip(metrics, before, strict=True)]
    assert gained == [(labels == "a").sum(), (~answered).sum()]
    assert pool.get()["counts"] == size


def test_a_rate_that_the_holdout_cannot_show_gets_no_answer(pool, client):
    found = client.predict(pool.name, [[9, 0, 0, 0]], max_error=0.0001)
    assert (found.data[0].label, found.min_confidence) == (None, None)
    assert "lowest error rate" in found.warnings[0]


def test_only_new_items_without_an_answer_join_the_pool(pool, client):
    unsure, sure = [1, 0, 0, 0], [5, 0, 0, 0]
    items = [{"id": "i0", "embedding": unsure}, {"id": "sure", "embedding": sure}, unsure, unsure]
    assert client.predict(pool.name, items, max_error=0.1, collect=True).collected == 1
    assert client.predict(pool.name, items, max_error=0.1, collect=True).collected == 0
    pool.run_job()
    assert len(pool.take(limit=5)) == 1


def test_collecting_needs_a_key_that_may_write(start_service):
    with start_service(worker=False).client() as http:
        admin = ok(http.post("/keys", json={"name": "admin", "scopes": ["admin"]}))["secret"]
        http.headers["Authorization"] = f"Bearer {admin}"
        pool = ApiPool(http)
        key = ok(http.post("/keys", json={"name": "router", "scopes": ["read"]}))["secret"]
        body = {"items": [], "max_error": 0.1, "collect": True}
        refused(pool.post("/predict", body, headers={"Authorization": f"Bearer {key}"}), 403, "missing_scope")


def test_a_rate_needs_a_holdout(pool):
    other = ApiPool(pool.http)
    other.upload([item | {"label": "abc"[n % 3]} for n, item in enumerate(blobs(12))])
    other.finish(ok(other.post("/models")))
    refused(other.post("/predict", {"items": [], "max_error": 0.1}), 409, "no_holdout")
    refused(other.post("/predict", {"items": [], "collect": True}), 422, "invalid_request")


@pytest.mark.parametrize("size", [100, 400, 2000])
@pytest.mark.parametrize("rate", [0.05, 0.1])
def test_the_rate_is_kept_in_95_of_100_holdouts(size, rate):
    rng, failures = np.random.default_rng(0), 0
    for _ in range(300):
        confidences = rng.uniform(0.6, 1, size)
        cuts = thresholds(confidences, rng.random(size) < confidences, np.ones(size))
        least = next((cut["min_confidence"] for cut in cuts if cut["max_error"] <= rate), 1)
        failures += (1 - least) / 2 > rate
    assert failures <= 15


def test_a_tables_rows_are_collected_and_its_versions_managed_from_the_command_line(embedded, pool, tmp_path):
    def run(*arguments):
        done = CliRunner().invoke(app, [*map(str, arguments), "--pool", table.name, "--url", embedded.url])
        assert done.exit_code == 0, done.output
        return done

    table, file = ApiPool(pool.http, holdout_share=0.5), tmp_path / "new.csv"
    rows = [f"r{n},{n}.5,{['red', 'blue'][n % 2]},{['warm', 'cold'][n % 2]}" for n in range(80)]
    content = "\n".join(["id,size,colour,label", *rows])
    ok(table.post("/snapshots", content=content, headers={"Content-Type": "text/csv"}))
    assert "It is live" in run("train").stderr
    run("promote", 1)
    assert "promoted by hand" in run("train").stderr
    assert "waiting" in run("list").stdout
    assert "Model 2 is live" in run("release").stderr
    run("delete", 1)
    assert [one["version"] for one in table.get("/models")["data"]] == [2]
    file.write_text("id,size,colour\nnew,3,blue\n")
    assert "\nnew,," in run("predict", file, "--max-error", 0.001, "--collect").stdout
    assert table.picks() == ["new"]
