"""Texts that are very long, or not in English."""

import tracemalloc
from pathlib import Path

import numpy as np
import pytest

from nextpick.embedders.files import EmbedderError
from nextpick_server.core import settings
from nextpick_worker.models.embedders.local import embed_items
from tests.embedding.pools import stored
from tests.support.api import ApiPool, ok

THAI = ["บัตรของฉันหาย", "ลืมรหัสผ่าน", "ขอคืนเงินได้ไหม", "โอนเงินไม่สำเร็จ"]
GERMAN = ["Meine Karte ist noch nicht angekommen", "Ich möchte mein Konto schließen"]
ENGLISH = ["my card has not arrived", "Refund please", "Nike Air Max 90", "AB-1123", "café au lait is cold"]


def items(texts):
    return [{"id": text, "text": text} for text in texts]


@pytest.fixture
def hub(models, monkeypatch):
    """Tiny models under the names of the defaults. A test can take one away."""
    folders = {settings.DEFAULT_EMBEDDERS["text"]: models.narrow, settings.MULTILINGUAL_EMBEDDER: models.thai}

    def download(name, *_):
        if name not in folders:
            raise EmbedderError("The hub cannot be reached.")
        return Path(folders[name])

    monkeypatch.setattr("nextpick.embedders.files._download", download)
    return folders


@pytest.fixture
def embed(start_service, hub):
    """Gives a pool of those texts, with its model and what it warns of."""
    service = start_service(worker=False)

    def run(texts, pool=None, **options):
        pool = pool or ApiPool(http, **options)
        pool.upload(items(texts))
        job = pool.start_job()
        service.run_jobs()
        described = pool.get()
        notices = [notice["message"] for notice in described["notices"] if notice["code"] == "unread_texts"]
        assert [text for text in pool.finish(job)["warnings"] if "cannot read" in text] == notices
        return pool, described["embedding_space"]["name"], "".join(notices)

    run.run_jobs = service.run_jobs
    with service.client() as http:
        yield run


def test_a_new_pool_gets_a_model_for_its_language_and_keeps_it(embed):
    for foreign in (THAI, GERMAN):
        pool, *outcome = embed(foreign + ENGLISH)
        assert outcome == [settings.MULTILINGUAL_EMBEDDER, ""]
    assert embed([f"please close account {n}" for n in range(40)], pool)[1] == settings.MULTILINGUAL_EMBEDDER

    pool, *outcome = embed(ENGLISH)
    assert outcome == [settings.DEFAULT_EMBEDDERS["text"], ""]
    _, model, warning = embed(THAI, pool)
    assert model == settings.DEFAULT_EMBEDDERS["text"]
    assert "cannot read 4 of 9" in warning


def test_a_chosen_model_warns_until_it_is_changed(embed):
    pool, model, warning = embed(THAI, embedder=settings.DEFAULT_EMBEDDERS["text"])
    assert model == settings.DEFAULT_EMBEDDERS["text"]
    assert settings.MULTILINGUAL_EMBEDDER in warning
    ok(pool.patch(embedder=settings.MULTILINGUAL_EMBEDDER))
    embed.run_jobs()
    assert embed(THAI, pool)[1:] == (settings.MULTILINGUAL_EMBEDDER, "")


def test_without_the_multilingual_model_the_english_one_warns(embed, hub):
    del hub[settings.MULTILINGUAL_EMBEDDER]
    _, model, warning = embed(THAI)
    assert (model, "cannot read 4 of 4" in warning) == (settings.DEFAULT_EMBEDDERS["text"], True)


def test_commands_without_a_service_choose_and_warn_alike(hub, models):
    embedded = embed_items(items(THAI))
    assert (embedded.model, embedded.warnings) == (settings.MULTILINGUAL_EMBEDDER, ())
    assert len(np.unique(embedded.vectors, axis=0)) == len(THAI)
    assert "cannot read 4 of 4" in embed_items(items(THAI), models.other).warnings[0]


def test_long_texts_are_not_all_in_memory_at_once(start_service, models, monkeypatch):
    monkeypatch.setattr("nextpick_worker.data.reader._DATA_CHARACTERS", 2**20)
    long = [{"id": n, "text": f"{n} " + "x" * 500_000} for n in range(40)]
    long[7] = {"id": 7, "data": {"note": "no text"}}
    expected = embed_items(long, models.narrow)
    service = start_service(worker=False, embedders=models.narrow)
    with service.client() as http:
        pool = ApiPool(http, embedder=models.narrow)
        pool.upload(long)
        assert service.runner
        tracemalloc.start()
        try:
            service.run_jobs()
            peak = tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()
        assert [entry["id"] for entry in pool.get("/embedding/skipped")["data"]] == ["7"]
    assert peak < 39 * 500_000 / 2
    vectors = stored(service.db, pool)
    np.testing.assert_allclose([vectors[row] for row in expected.at], expected.vectors, atol=1e-5)
