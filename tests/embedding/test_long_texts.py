"""A text beyond the encoder's length is read in windows."""

import csv
from pathlib import Path

import numpy as np
import pytest
import sqlalchemy as sa

from nextpick.embedders import files, networks
from nextpick_server.core.tables import layers
from nextpick_worker.models.embedders.local import embed_items
from tests.embedding.pools import stored
from tests.support.api import ApiPool, ok, refused

FILLER = "a bc def " * 100
ITEMS = [{"id": end, "text": FILLER + end * 5} for end in "xyz"]


def codes(pool):
    return [notice["code"] for notice in pool.get()["notices"] if "texts" in notice["code"]]


def test_windows_hold_every_word_once_and_fit_the_model(models):
    network = networks.load(files.locate(models.narrow, None, False), False)
    text = " ".join(f"w{number}" for number in range(700))
    windows = network.split(text, "document")
    assert (" ".join(windows.texts), windows.is_cut) == (text, False)
    assert [len(network.tokenizer(one)["input_ids"]) - 2 for one in windows.texts] == windows.tokens
    assert 470 < max(windows.tokens) <= 510


def test_a_text_is_read_up_to_the_limit_and_the_pool_says_if_one_goes_on(start_service, models):
    service = start_service(worker=False, embedders=models.narrow)
    with service.client() as http:
        pool = ApiPool(http, embedder=models.narrow)
        for count, notices in (files.MAX_TOKENS - 1, []), (files.MAX_TOKENS, ["overlong_texts"]):
            pool.upload([{"id": end, "text": "a " * count + end} for end in "xy"])
            service.run_jobs()
            one, other = stored(service.db, pool).values()
            assert (codes(pool), np.array_equal(one, other)) == (notices, bool(notices))


def test_a_pool_whose_texts_were_cut_keeps_its_vectors_until_it_is_renewed(start_service, models):
    service = start_service(worker=False, embedders=models.narrow)
    with service.client() as http:
        pool = ApiPool(http, embedder=models.narrow)
        refused(pool.post("/embedding/renew"), 409, "not_embedded")
        pool.upload([{"id": "short", "text": "short"}])
        service.run_jobs()
        with service.db.write() as conn:
            meta = conn.execute(sa.select(layers.c.meta)).scalar_one()
            meta["embedder"] |= {"max_tokens": None, "prompts": False}
            conn.execute(layers.update().values(meta=meta))
        pool.upload(ITEMS)
        pool.label({"x": "one"})
        service.run_jobs()
        cut = np.array([stored(service.db, pool)[row] for row in (1, 2, 3)])
        np.testing.assert_allclose(cut, cut[[0, 0, 0]], atol=1e-6)
        assert codes(pool) == ["cut_texts"]

        ok(pool.post("/embedding/renew"))
        assert np.array_equal(stored(service.db, pool)[1], cut[0])
        service.run_jobs()
        whole = [stored(service.db, pool)[row] for row in (1, 2, 3)]
        np.testing.assert_allclose(whole, embed_items(ITEMS, models.narrow).vectors, atol=1e-5)
        assert not np.allclose(whole, cut, atol=1e-3)
        assert (codes(pool), len(pool.labels())) == ([], 1)


@pytest.mark.models
def test_mails_are_told_apart_by_what_follows_their_disclaimer():
    with Path(__file__).with_name("mails.csv").open(newline="") as file:
        mails = list(csv.DictReader(file))
    vectors = embed_items(mails).vectors
    vectors -= vectors.mean(0)
    labels = np.array([mail["label"] for mail in mails])
    votes = (vectors @ vectors.T * ~np.eye(len(mails), dtype=bool)) @ np.where(labels == "billing", 1, -1)
    assert (np.where(votes > 0, "billing", "shipping") == labels).sum() >= 11
