"""Embedding runs in a real service."""

import os
import shutil
import signal
import time
from contextlib import closing

import numpy as np
import pytest
import sqlalchemy as sa

from nextpick.images import inline_image
from nextpick_server.core import tables
from nextpick_server.core.db import Database
from nextpick_server.store import layers
from nextpick_server.store import pools as pool_store
from nextpick_worker.models.embedders.local import embed_items
from tests.embedding.pools import stored
from tests.embedding.tiny import noise, saved, text_model
from tests.support.api import ApiPool, ok, refused
from tests.support.deployment import Deployment
from tests.support.servers import wait_until


@pytest.fixture(scope="module")
def service(tmp_path_factory, postgres, models):
    folder = tmp_path_factory.mktemp("embedding")
    allowed = {"embedders": f"{models.folder}/*", "image_folders": folder / "images"}
    options = {"workers": 2, "worker_imports": ["sentence_transformers"], "housekeeping_seconds": 0.3}
    with Deployment(folder, postgres, **options, **allowed) as deployment:
        yield deployment


@pytest.fixture(scope="module")
def db(service):
    with closing(Database(service.database_url)) as database:
        yield database


def texts(count, start=0):
    return [{"id": f"i{n}", "text": f"text {n} " + "ab " * (n % 7)} for n in range(start, start + count)]


def has_ended(pool):
    # Asking without a pause would take the processor from the workers.
    time.sleep(0.1)
    return pool.get()["embedding"]["state"] != "running"


def settled(pool, state="done"):
    wait_until(lambda: has_ended(pool), "the embedding")
    described = pool.get()
    assert described["embedding"]["state"] == state, described["embedding"]
    return described


def fills(pool, state="succeeded"):
    query = {"pool": pool.name, "kind": "embed", "state": state, "limit": 1000}
    return [
        job for job in ok(pool.http.get("/jobs", params=query))["data"] if job["params"]["step"] == "fill"
    ]


def embedded_count(pool):
    return sum(job["diagnostics"]["embedded"] for job in fills(pool))


def assert_made_by(model, items, vectors):
    expected = embed_items(items, model)
    assert sorted(vectors) == expected.at.tolist()
    np.testing.assert_allclose([vectors[row] for row in sorted(vectors)], expected.vectors, atol=1e-5)


def layer_count(db, pool):
    with db.read() as conn:
        return len(layers.find(conn, tables.layers.c.pool_id == pool_store.get(conn, pool.name).id))


def test_a_job_waits_for_the_vectors_and_only_changes_are_embedded_again(new_pool, models, db):
    pool, items = new_pool(embedder=models.narrow), texts(30)
    pool.upload(items)
    job = pool.run_job(batch_size=30)
    assert job["result_count"] == 30
    assert not any("random" in warning for warning in job["warnings"])
    described = settled(pool)
    assert described["embedding_space"] == {"name": models.narrow, "dimension": 8}
    assert described["embedding"] == {
        "state": "done",
        "model": models.narrow,
        "total": 30,
        "done": 30,
        "skipped": 0,
        "error": None,
    }

    items[3]["text"] = "quite another"
    items[4]["data"] = {"note": "the text is as it was"}
    items += texts(2, 30)
    pool.upload(items)
    assert len(pool.picks(batch_size=40)) == 32
    assert embedded_count(pool) == 30 + 1 + 2
    assert_made_by(models.narrow, items, stored(db, pool))


def test_workers_share_the_chunks_and_a_killed_one_loses_only_its_own(service, http, new_pool, models, db):
    wait_until(lambda: ok(http.get("/readyz"))["workers"] == 2, "both workers")
    pool, items = new_pool(embedder=models.narrow), [{"id": n, "text": f"{n} " * 8} for n in range(7000)]
    pool.upload(items)
    processes = [service.worker_pids(supervisor)[-1] for supervisor in service.workers]

    def frozen_in_two_chunks():
        for process in processes:
            os.kill(process, signal.SIGSTOP)
        if fills(pool) and len(fills(pool, "running")) == 2:
            return True
        for process in processes:
            os.kill(process, signal.SIGCONT)
        return False

    wait_until(frozen_in_two_chunks, "two chunks at once")
    meanwhile = pool.get()["embedding"]
    os.kill(processes[0], signal.SIGKILL)
    os.kill(processes[1], signal.SIGCONT)
    assert (meanwhile["state"], meanwhile["total"]) == ("running", 7000)
    assert 0 < meanwhile["done"] < 7000
    assert pool.next()["reason"] == "computing"
    settled(pool)
    assert embedded_count(pool) == 7000
    assert max(job["attempt"] for job in fills(pool)) == 2
    assert_made_by(models.narrow, items, stored(db, pool))


def test_a_new_model_of_the_same_size_takes_over_at_once(new_pool, models, db):
    pool, items = new_pool(embedder=models.narrow), texts(2100)
    pool.upload(items)
    pool.label({"i0": "a", "i1": "b"})
    settled(pool)
    pool.upload([{"id": item["id"]} for item in items[1:]], "replace")
    old = stored(db, pool)
    assert ok(pool.patch(embedder=models.other))["embedding_space"]["name"] == models.narrow
    job = pool.start_job(batch_size=3)
    assert job["phase"] != "waiting_for_embeddings"
    ended = False
    while not ended:
        live, ended = stored(db, pool), has_ended(pool)
        assert len({np.array_equal(live[row], old[row]) for row in old}) == 1
    assert settled(pool)["embedding_space"]["name"] == models.other
    # The first item has left the pool, but its label still trains the head.
    assert_made_by(models.other, items, stored(db, pool))
    assert pool.labels() == {"i0": "a", "i1": "b"}
    assert pool.finish(job)["result_count"] == 3
    wait_until(lambda: layer_count(db, pool) == 1, "the old vectors to go")


def test_snapshots_erasures_and_second_thoughts_during_a_run(new_pool, models, db):
    pool, items = new_pool(embedder=models.wide), texts(3100)
    pool.upload(items)
    wait_until(lambda: fills(pool), "the first chunk")
    ok(pool.patch(embedder=models.narrow))
    wait_until(lambda: pool.get()["embedding"]["total"], "the plan")
    ok(pool.post("/erasures", {"ids": ["i0", "i1500", "i3099"]}))
    items[1]["text"] = "changed meanwhile"
    items += texts(5, 3100)
    assert pool.upload(items)["erased"] == 3
    assert settled(pool)["embedding"]["total"] == 3102
    items[0] = items[1500] = items[3099] = None
    assert_made_by(models.narrow, items, stored(db, pool))
    wait_until(lambda: layer_count(db, pool) == 1, "the abandoned vectors to go")
    with db.read() as conn:
        own = pool_store.get(conn, pool.name).owns(tables.embedded_items.c.key)
        assert conn.execute(sa.select(sa.func.count()).where(own)).scalar() == 3102


def test_broken_images_are_reported_skipped_and_tried_again(service, new_pool, models):
    folder, picture = service.folder / "images", saved(noise(0))
    folder.mkdir()
    (folder / "good.png").write_bytes(picture)
    (folder / "cut.png").write_bytes(picture[:200])
    (service.folder / "outside.png").write_bytes(picture)
    images = {
        "inline": inline_image(picture),
        "good": str(folder / "good.png"),
        "cut": str(folder / "cut.png"),
        "outside": str(folder / "../outside.png"),
        "remote": f"{service.url}/healthz",
    }
    pool = new_pool(embedder=models.image)
    pool.upload([{"id": name, "image": image} for name, image in images.items()] + [{"id": "bare"}])
    assert sorted(pool.picks()) == ["good", "inline"]
    assert settled(pool)["embedding"]["skipped"] == 4
    page = pool.get("/embedding/skipped", limit=3)
    found = page["data"] + pool.get("/embedding/skipped", cursor=page["next_cursor"])["data"]
    words = {"cut": "damaged", "outside": "IMAGE_FOLDERS", "remote": "IMAGE_HOSTS", "bare": "no data.image"}
    assert {entry["id"]: words[entry["id"]] in entry["cause"] for entry in found} == dict.fromkeys(
        words, True
    )

    (folder / "cut.png").write_bytes(picture)
    ok(pool.post("/embedding/retry"))
    assert sorted(pool.picks()) == ["cut", "good", "inline"]
    assert embedded_count(pool) == 3


def test_a_failed_change_leaves_the_old_space_in_use(new_pool, models):
    pool = new_pool(embedder=models.narrow)
    pool.upload(texts(5))
    settled(pool)
    for model, cause in ((models.image, "no data.image"), (f"{models.folder}/late", "no config.json")):
        ok(pool.patch(embedder=model))
        described = settled(pool, "failed")
        assert cause in described["embedding"]["error"]
        assert described["embedding_space"]["name"] == models.narrow
    job = pool.run_job()
    assert job["result_count"] == 5
    assert any("Embedding has failed" in warning for warning in job["warnings"])

    shutil.copytree(models.wide, models.folder / "late")
    ok(pool.post("/embedding/retry"))
    assert settled(pool)["embedding_space"]["dimension"] == 16


def test_new_weights_in_the_same_folder_are_a_new_space(new_pool, models, db):
    model = text_model(models.folder / "retrained", 8, seed=2)
    pool, items = new_pool(embedder=model), texts(6)
    pool.upload(items[:5])
    settled(pool)
    text_model(models.folder / "retrained", 8, seed=3)
    pool.upload(items[5:])
    settled(pool)
    assert_made_by(model, items, stored(db, pool))


def test_the_callers_vectors_and_the_embedders_never_meet(new_pool, models):
    pool = new_pool()
    own = [item | {"embedding": [n] * 8} for n, item in enumerate(texts(4))]
    pool.upload(own)
    assert pool.get()["embedding"] is None
    ok(pool.patch(embedder=models.narrow))
    pool.upload(texts(1, 4))
    assert settled(pool)["embedding_space"]["name"] == models.narrow
    refused(pool.send(own), 422, "embedder_in_use")
    assert ok(pool.patch(embedder=None))["embedding"] is None
    refused(pool.send(own), 422, "incomplete_space")


@pytest.mark.parametrize(
    ("settings", "extra"),
    [({"strategy": "random"}, {}), ({"embedder": None}, {}), ({}, {"probabilities": [1, 0]})],
)
def test_auto_leaves_a_pool_alone_that_has_no_use_for_it(new_pool, settings, extra):
    pool = new_pool(**settings)
    pool.upload([item | extra for item in texts(3)])
    assert pool.get()["embedding"] is None


def test_the_operator_decides_which_models_load(http, new_pool, models):
    pool = new_pool(auto_select=True)
    for model in ("someone/model", f"{models.folder}/../elsewhere", "/", "narrow"):
        assert refused(pool.patch(embedder=model), 403, "embedder_not_allowed")["field"] == "embedder"
    # This service's list leaves the default out, so its worker refuses that too.
    pool.upload(texts(3))
    assert "NEXTPICK_EMBEDDERS" in settled(pool, "failed")["embedding"]["error"]
    assert pool.take(wait=60)


@pytest.mark.models
def test_a_csv_of_texts_needs_no_set_up(embedded):
    topics = ("my card has not arrived", "the exchange rate is wrong", "how do I close my account")
    rows = [
        f"{topic[4]}{n},{start} {topic}" for topic in topics for n, start in enumerate(("Hi", "So", "Help"))
    ]
    with embedded.client() as http:
        pool = ApiPool(http, auto_select=True, batch_size=3)
        body = "id,text\n" + "\n".join(rows)
        ok(pool.post("/snapshots", content=body, headers={"Content-Type": "text/csv"}))
        assert pool.next()["reason"] == "computing"
        assert settled(pool)["embedding_space"] == {
            "name": "sentence-transformers/all-MiniLM-L6-v2",
            "dimension": 384,
        }
        assert sorted(item[0] for item in pool.take(limit=3, wait=60)) == sorted(topic[4] for topic in topics)


@pytest.mark.models
def test_an_image_folder_needs_no_set_up(embedded, tmp_path):
    for name, content in {"a.png": saved(noise(0)), "b.tif": saved(noise(1), "TIFF"), "c.jpg": b""}.items():
        (tmp_path / name).write_bytes(content)
    done = embedded.run("upload", tmp_path, "--pool", "image-folder", "--url", embedded.url)
    assert done.returncode == 0, done.stderr
    assert "'c.jpg': It is no image" in done.stderr
    with embedded.client() as http:
        offered = ok(http.get("/queries/next", params={"pool": "image-folder", "limit": 3}))["data"]
    shown = {item["id"]: item["data"]["image"].partition(";")[0] for item in offered}
    assert shown == {"a.png": "data:image/png", "b.tif": "data:image/jpeg"}
