"""An exported folder predicts by itself, and as the service does."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import transformers

import nextpick
from nextpick.client.errors import Conflict
from nextpick.embedders import files, networks
from nextpick.embedders.packaging import write_onnx
from nextpick.images import inline_image
from nextpick.inference import Embedder
from nextpick.standalone.runtime import unit_rows
from nextpick.standalone.texts import text_encoder
from tests.embedding import tiny
from tests.embedding.test_sentence_transformers import saved_model
from tests.support.in_process import InProcess

ONLY_ITS_LIBRARIES = """
import runpy, sys

ALLOWED = {"numpy", "onnxruntime", "tokenizers", "PIL", *sys.stdlib_module_names}

class Refuser:
    def find_spec(self, name, *_):
        if name.partition(".")[0] not in ALLOWED:
            raise ModuleNotFoundError(name)

sys.meta_path.insert(0, Refuser())
del sys.argv[0]
runpy.run_path(sys.argv[0], run_name="__main__")
"""


def run_script(folder, *arguments):
    command = [sys.executable, "-I", "-c", ONLY_ITS_LIBRARIES, folder / "predict.py", *arguments]
    return subprocess.run(command, capture_output=True, text=True, env={"HOME": str(folder.parent)})


@pytest.fixture(scope="module")
def client(tmp_path_factory, models):
    with (
        InProcess(tmp_path_factory.mktemp("standalone"), embedders=f"{models.folder}/*") as service,
        nextpick.Client(service.url) as client,
    ):
        yield client


def trained(client, name, field, values, embedder):
    client.put_pool(name, embedder=embedder, auto_select=False)
    client.upload(name, [{"id": n, field: one, "label": "ab"[n % 2]} for n, one in enumerate(values)])
    client.train(name)


def assert_as_served(client, pool, folder, items, inputs, arguments):
    served = client.predict(pool, items).data
    chances = nextpick.load(folder).predict_proba(inputs).max(1)
    np.testing.assert_allclose(chances, [one.confidence for one in served], atol=1e-3)
    done = run_script(folder, *arguments)
    assert (done.stdout.splitlines(), done.stderr) == ([one.label for one in served], "")


def test_texts(client, models, tmp_path):
    trained(client, "texts", "text", [f"{'ab cd' if n % 2 else 'xy z'} {n}" for n in range(20)], models.wide)
    folder = client.export_model("texts", tmp_path / "one").rename(tmp_path / "moved")
    texts = ["ab", "xy z z", "xy z " * 200 + "ab cd " * 400]
    assert_as_served(client, "texts", folder, texts, texts, texts)
    assert not any(str(models.folder).encode() in path.read_bytes() for path in folder.iterdir())
    assert "position 1 is no usable text" in run_script(folder, "ab", " ").stderr
    assert [path.name for path in tmp_path.iterdir()] == ["moved"]

    program = f"import nextpick, sys; nextpick.load({str(folder)!r}).predict(['a']); print(*sys.modules)"
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    imported = subprocess.check_output([sys.executable, "-c", program], text=True, env=environment).split()
    assert {"torch", "transformers", "sklearn"}.isdisjoint(imported)

    client.train("texts")
    client.export_model("texts", tmp_path / "next")
    assert len([job for job in client.jobs(pool="texts") if job.kind == "package"]) == 1


def test_images(client, models, tmp_path):
    contents = [tiny.saved(tiny.noise(n, (20 + n, 33))) for n in range(16)]
    trained(client, "images", "image", map(inline_image, contents[:12]), models.image)
    paths = [tmp_path / f"{n}.png" for n in range(4)]
    for path, content in zip(paths, contents[12:], strict=True):
        path.write_bytes(content)
    items = [{"image": inline_image(content)} for content in contents[12:]]
    assert_as_served(client, "images", client.export_model("images", tmp_path / "model"), items, paths, paths)


def test_a_table(client, tmp_path):
    lines = [
        f"{n},{n * 7 % 11}.5,{'ABC'[n % 3]},{13 + n % 9}/0{1 + n % 7}/2021,{'ab'[n % 3 == 0]}"
        for n in range(60)
    ]
    (tmp_path / "rows.csv").write_text("\n".join(["id,size,kind,sold,label", *lines]))
    client.put_pool("table", auto_select=False)
    client.upload_file("table", tmp_path / "rows.csv")
    assert client.train("table").columns == ["size", "kind", "sold"]
    rows = [{"Size": 3, "kind": "a", "sold": "3 Mar 2021 4:30 pm"}, {"kind": "B", "sold": "14/02/21"}]
    folder = client.export_model("table", tmp_path / "model")
    assert_as_served(client, "table", folder, rows, rows, map(json.dumps, rows))
    assert "not a date" in run_script(folder, '{"sold": "soon"}').stderr
    assert "not JSON" in run_script(folder, "size=3").stderr


def test_vectors(client, tmp_path):
    trained(client, "vectors", "embedding", [[n % 2, n / 20] for n in range(20)], None)
    vectors, folder = [[0, 0.3], [1, 0.6]], client.export_model("vectors", tmp_path)
    assert_as_served(client, "vectors", folder, vectors, vectors, map(json.dumps, vectors))


def test_an_embedder_with_no_onnx_form_travels_as_its_own_files(client, models, tmp_path):
    model, texts = saved_model("static", models.folder / "static", models.narrow), ["ab", "xy z"]
    trained(client, "static", "text", [f"{texts[n % 2]} {n}" for n in range(20)], model)
    folder, served = client.export_model("static", tmp_path), client.predict("static", texts).data
    shutil.rmtree(model)
    assert nextpick.load(folder).predict(texts) == [one.label for one in served]


def test_an_export_says_why_its_embedder_cannot_be_had(client, models, tmp_path):
    model = shutil.copytree(models.narrow, models.folder / "gone")
    trained(client, "gone", "text", [f"{'ab'[n % 2]} {n}" for n in range(20)], str(model))
    shutil.rmtree(model)
    with pytest.raises(Conflict, match="is no model's folder"):
        client.export_model("gone", tmp_path)


def test_a_space_that_cuts_texts_is_exported_as_it_is(models, tmp_path):
    embedder = Embedder(model=models.narrow, field="text", pooling="plain")
    network, texts = networks.load(files.ModelFiles(embedder, Path(models.narrow)), False), ["a b " * 900]
    assert write_onnx(network, tmp_path)
    np.testing.assert_allclose(text_encoder(tmp_path)(texts), unit_rows(network(texts).numpy()), atol=1e-5)


@pytest.mark.parametrize("kind", ["combined", "dense", "prompt", "t5"])
def test_a_models_own_modules_go_into_the_onnx_file(kind, models, tmp_path):
    network = networks.load(files.locate(saved_model(kind, tmp_path, models.narrow), None, False), False)
    (tmp_path / "export").mkdir()
    assert write_onnx(network, tmp_path / "export")


def test_a_convnext_is_exported_and_has_a_vector_for_each_patch(tmp_path):
    from nextpick_worker.models.heads import loading, patches

    config = transformers.ConvNextConfig(hidden_sizes=[4] * 4, depths=[1] * 4)
    transformers.ConvNextModel(config).save_pretrained(tmp_path / "model")
    transformers.ConvNextImageProcessorPil(size={"shortest_edge": 64}).save_pretrained(tmp_path / "model")
    found = files.locate(str(tmp_path / "model"), None, False)
    (grid,) = loading.patch_encoder(found, False).read([tiny.noise(0)], "cpu")
    assert grid.shape == (patches.SIDE, patches.SIDE, 4)
    (tmp_path / "export").mkdir()
    assert write_onnx(networks.load(found, False), tmp_path / "export")


def test_an_encoder_of_several_parts_comes_whole_from_postgres(
    start_service, postgres, models, tmp_path, monkeypatch
):
    monkeypatch.setattr("nextpick_server.store.encoders.PART_BYTES", 10_000)
    texts = ["ab", "xy z"]
    with nextpick.Client(start_service(postgres, embedders=models.wide).url) as client:
        trained(client, "parts", "text", [f"{texts[n % 2]} {n}" for n in range(20)], models.wide)
        assert_as_served(client, "parts", client.export_model("parts", tmp_path), texts, texts, texts)
