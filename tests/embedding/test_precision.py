"""A pool is embedded in fewer bits only where that gives the same vectors."""

import numpy as np
import pytest
import torch
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer.modules import Pooling, Transformer

from nextpick.embedders import files, networks, speed
from nextpick_server.core.settings import DEFAULT_EMBEDDERS, Settings
from nextpick_worker.models.embedders import pinned
from nextpick_worker.models.embedders.encoding import encode
from nextpick_worker.models.embedders.local import embed_items

TEXTS = ["No", "Why was I charged for a transfer to my own account?", "The trial enrolled 80 patients. " * 20]


@pytest.fixture(autouse=True)
def forget_copies():
    yield
    speed.accelerated.cache_clear()


@pytest.mark.models
@pytest.mark.parametrize("dtype", dict.fromkeys([speed.half_precision("cpu"), torch.float32]), ids=str)
def test_the_fast_copy_agrees_with_sentence_transformers(dtype, monkeypatch):
    monkeypatch.setattr(speed, "half_precision", lambda device: dtype)
    found = files.locate(DEFAULT_EMBEDDERS["text"], None, False)
    network = networks.load(found, False)
    fast = speed.accelerated(network, "cpu")
    assert fast is not network
    assert (fast.model.dtype, network.model.dtype) == (dtype, torch.float32)
    expected = SentenceTransformer(str(found.folder), device="cpu").encode(TEXTS)
    vectors = embed_items([{"text": text} for text in TEXTS], found.name).vectors
    assert (vectors * expected).sum(1).min() > 0.999


def test_a_model_that_overflows_in_half_precision_keeps_float32(models, monkeypatch):
    monkeypatch.setattr(speed, "_FEWEST_WEIGHTS", 0)
    monkeypatch.setattr(speed, "half_precision", lambda device: torch.float16)
    network = networks.TextNetwork(files.locate(models.narrow, None, False), False)
    network.model.transformers_model.embeddings.word_embeddings.weight.data *= 1e8
    assert speed.accelerated(network, "cpu").model.dtype == torch.float32


def test_items_and_searches_get_their_own_prompts(models, tmp_path):
    prompts = {"query": "find ", "passage": "text "}
    model = SentenceTransformer(
        modules=[Transformer(models.narrow), Pooling(8)], prompts=prompts, device="cpu"
    )
    model.save(str(tmp_path), create_model_card=False)
    embedder, settings = (
        files.locate(str(tmp_path), None, False).embedder.model_dump(),
        Settings(embedders=[str(tmp_path)]),
    )
    for changes, task, prompt in (
        ({}, "document", "text "),
        ({}, "query", "find "),
        ({"prompts": False}, "query", ""),
    ):
        network = pinned.load(pinned.locate_exactly(embedder | changes, settings), settings)
        vectors = encode(network, "cpu", ["a b"], settings, task=task).vectors
        np.testing.assert_allclose(
            vectors, model.encode([prompt + "a b"], normalize_embeddings=True), atol=1e-5
        )
