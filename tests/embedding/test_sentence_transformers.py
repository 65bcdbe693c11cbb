"""Texts get the vectors that sentence-transformers gives them."""

import hashlib
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import sqlalchemy as sa
import torch
import transformers
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer.modules import Dense, Pooling, StaticEmbedding, Transformer

from nextpick.embedders import networks
from nextpick.embedders.files import locate
from nextpick.inference import Embedder
from nextpick_server.core.tables import layers
from nextpick_worker.models.embedders.local import embed_items
from tests.embedding.pools import stored
from tests.support.api import ApiPool

TEXTS = ["a", "two words", "quite a few more words than that 123", "https://127.0.0.1:1/a.png"]


def t5_encoder(folder, narrow):
    tokenizer = transformers.AutoTokenizer.from_pretrained(narrow)
    config = transformers.T5Config(
        vocab_size=len(tokenizer), d_model=8, d_kv=4, d_ff=8, num_layers=1, num_heads=2
    )
    transformers.T5EncoderModel(config).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return str(folder)


def build(kind, folder, narrow):
    if kind == "static":
        tokenizer = transformers.AutoTokenizer.from_pretrained(narrow)
        return SentenceTransformer(modules=[StaticEmbedding(tokenizer, embedding_dim=8)], device="cpu")
    pooling = {"max": "max", "weighted": "weightedmean", "combined": ("cls", "mean")}.get(kind, "mean")
    modules = [Transformer(t5_encoder(folder, narrow) if kind == "t5" else narrow), Pooling(8, pooling)]
    prompt = {"prompts": {"own": "sort "}, "default_prompt_name": "own"} if kind == "prompt" else {}
    return SentenceTransformer(modules=modules + [Dense(8, 5)] * (kind == "dense"), device="cpu", **prompt)


def saved_model(kind, folder, narrow):
    torch.manual_seed(0)
    build(kind, folder / "parts", narrow).save(str(folder / "model"), create_model_card=False)
    return str(folder / "model")


@pytest.mark.parametrize("kind", ["max", "weighted", "combined", "dense", "prompt", "t5", "static"])
def test_any_model_gives_its_own_vectors(kind, models, tmp_path):
    model = saved_model(kind, tmp_path, models.narrow)
    expected = SentenceTransformer(model, device="cpu").encode(TEXTS, normalize_embeddings=True)
    np.testing.assert_allclose(embed_items([{"text": t} for t in TEXTS], model).vectors, expected, atol=1e-5)


def test_new_weights_in_a_dense_layer_are_another_revision(models, tmp_path):
    model = saved_model("dense", tmp_path, models.narrow)
    before = locate(model, None, False).embedder.revision
    Dense(8, 5).save(f"{model}/2_Dense")
    assert locate(model, None, False).embedder.revision != before


def first_releases_digest(folder):
    paths = sorted([*folder.glob("*.json"), *folder.glob("*/config.json"), folder / "model.safetensors"])
    return hashlib.sha256(b"".join(hashlib.sha256(path.read_bytes()).digest() for path in paths)).hexdigest()


def test_a_space_of_the_first_release_goes_on_with_its_vectors(start_service, models, tmp_path):
    # That release took the mean whatever the files said, and a plain model's vectors are that mean.
    model = str(shutil.copytree(models.narrow, tmp_path / "used"))
    items = [{"id": n, "text": text} for n, text in enumerate(TEXTS)]
    means = embed_items(items, model).vectors
    service = start_service(worker=False, embedders=model)
    with service.client() as http:
        old = ApiPool(http, embedder=model)
        old.upload(items[:2])
        service.run_jobs()
        shutil.copytree(saved_model("max", tmp_path, models.narrow), model, dirs_exist_ok=True)
        revision = first_releases_digest(Path(model))
        made_by = Embedder(model=model, revision=revision, field="text", pooling="plain").model_dump()
        with service.db.write() as conn:
            conn.execute(sa.update(layers).values(meta={"shape": [8], "space": model, "embedder": made_by}))
        new = ApiPool(http, embedder=model)
        old.upload(items[2:])
        new.upload(items)
        service.run_jobs()
        kept, fresh = (np.array([v for _, v in sorted(stored(service.db, p).items())]) for p in (old, new))
    np.testing.assert_allclose(kept, means, atol=1e-5)
    np.testing.assert_allclose(fresh, embed_items(items, model).vectors, atol=1e-5)
    assert not np.allclose(fresh, kept, atol=0.01)


def test_a_model_that_states_no_length_gets_one(models, tmp_path):
    model = t5_encoder(tmp_path, models.narrow)
    assert json.loads((tmp_path / "tokenizer_config.json").read_text())["model_max_length"] > 10**9
    assert networks.load(locate(model, None, False), False).length == 512
