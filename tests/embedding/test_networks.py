"""Models, run in this process."""

import json
import shutil

import numpy as np
import pytest
import torch
import transformers
from PIL import Image, ImageDraw
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer.modules import Pooling, Transformer

from nextpick.embedders import files, networks
from nextpick.images import inline_image
from nextpick.inference import Embedder
from nextpick_engine.errors import SelectionError
from nextpick_server.core.settings import Settings
from nextpick_worker.models.embedders.encoding import encode, value_of
from nextpick_worker.models.embedders.local import embed_items
from tests.embedding.tiny import noise, saved


@pytest.fixture
def folder(models, tmp_path):
    return shutil.copytree(models.narrow, tmp_path / "model")


@pytest.mark.parametrize("way", ["modules", "plain"])
@pytest.mark.parametrize("pooling", ["mean_tokens", "cls_token", "lasttoken"])
def test_sorted_and_padded_batches_give_each_text_its_own_vector(folder, pooling, way):
    mode = {"mean_tokens": "mean", "cls_token": "cls"}.get(pooling, pooling)
    modules = [Transformer(str(folder)), Pooling(8, mode)]
    SentenceTransformer(modules=modules, device="cpu").save(str(folder), create_model_card=False)
    texts = [f"{n % 37} " + "word " * (n * 7 % 37) for n in range(50)]
    data = [None, {"text": " "}, {"text": 7}, *({"text": text} for text in texts)]
    embedder = Embedder(model=str(folder), field="text", pooling=way)
    network, values = (
        networks.load(files.ModelFiles(embedder, folder), False),
        [value_of(d, "text") for d in data],
    )
    embedded = encode(network, "cpu", values, Settings())
    assert (embedded.at.tolist(), list(embedded.skipped)) == (list(range(3, 53)), [0, 1, 2])

    model = transformers.AutoModel.from_pretrained(folder)
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    for text, vector in zip(texts, embedded.vectors, strict=True):
        states = model(**tokenizer(text, return_tensors="pt")).last_hidden_state[0].detach()
        alone = {"mean_tokens": states.mean(0), "cls_token": states[0], "lasttoken": states[-1]}[pooling]
        np.testing.assert_allclose(vector, alone / alone.norm(), atol=1e-5)


def test_every_load_of_an_image_model_gives_the_same_space(models):
    data = [{"image": inline_image(saved(image))} for image in (noise(0), noise(1, (5000, 1)))]
    first = embed_items(data, models.image).vectors
    networks.load.cache_clear()
    np.testing.assert_array_equal(embed_items(data, models.image).vectors, first)
    assert first.shape == (2, 12)


def test_dinov3_needs_no_torchvision(tmp_path):
    sizes = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 8}
    model = transformers.DINOv3ViTModel(transformers.DINOv3ViTConfig(patch_size=8, **sizes)).eval()
    model.save_pretrained(tmp_path)
    mean, deviation = [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]
    processor = {"image_mean": mean, "image_std": deviation, "size": {"height": 24, "width": 24}}
    processor |= {"image_processor_type": "DINOv3ViTImageProcessorFast", "do_center_crop": None}
    (tmp_path / "preprocessor_config.json").write_text(json.dumps(processor))
    pixels = torch.tensor((np.asarray(noise(0)) / 255 - mean) / deviation).float().permute(2, 0, 1)
    expected = model(pixels[None]).pooler_output.detach()
    vectors = embed_items([{"image": inline_image(saved(noise(0)))}], str(tmp_path)).vectors
    np.testing.assert_allclose(vectors, expected / expected.norm(), atol=1e-5)


def test_a_clip_saved_with_its_processor_embeds_images(tmp_path):
    sizes = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 8}
    vision = sizes | {"image_size": 16, "patch_size": 8}
    model = transformers.CLIPModel(transformers.CLIPConfig(text_config=sizes, vision_config=vision)).eval()
    model.save_pretrained(tmp_path)
    images = transformers.CLIPImageProcessorPil(size={"shortest_edge": 16}, crop_size=16)
    transformers.CLIPProcessor(images, transformers.CLIPTokenizer()).save_pretrained(tmp_path)
    assert not (tmp_path / "preprocessor_config.json").exists()
    expected = model.vision_model(**images(noise(0), return_tensors="pt")).pooler_output.detach()
    vectors = embed_items([{"image": inline_image(saved(noise(0)))}], str(tmp_path)).vectors
    np.testing.assert_allclose(vectors, expected / expected.norm(), atol=1e-5)


def test_a_models_own_code_does_not_run(folder):
    (folder / "own.py").write_text(f"open({str(folder / 'ran')!r}, 'w')")
    config = {"model_type": "own", "auto_map": {"AutoConfig": "own.Config", "AutoModel": "own.Model"}}
    (folder / "config.json").write_text(json.dumps(config))
    with pytest.raises(SelectionError, match="NEXTPICK_EMBEDDER_CODE"):
        embed_items([{"text": "a"}], str(folder))
    assert not (folder / "ran").exists()


def test_pickled_weights_are_not_loaded(folder):
    torch.save(transformers.AutoModel.from_pretrained(folder).state_dict(), folder / "pytorch_model.bin")
    (folder / "model.safetensors").unlink()
    with pytest.raises(SelectionError, match="safetensors"):
        embed_items([{"text": "a"}], str(folder))


def test_missing_weights_are_not_made_up(folder):
    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps(config | {"num_hidden_layers": 2}))
    with pytest.raises(SelectionError, match="lack weights"):
        embed_items([{"text": "a"}], str(folder))


@pytest.mark.models
def test_images_get_dinov2_which_tells_shapes_apart():
    data = []
    for shape in ("ellipse", "rectangle"):
        for corner in (10, 25):
            image = Image.new("RGB", (100, 100), "white")
            getattr(ImageDraw.Draw(image), shape)((corner, corner, corner + 60, corner + 60), "black")
            data.append({"image": inline_image(saved(image)), "text": "a caption"})
    embedded = embed_items(data)
    assert embedded.model == "facebook/dinov2-small"
    assert (embedded.vectors @ embedded.vectors.T - np.eye(4)).argmax(1).tolist() == [1, 0, 3, 2]
