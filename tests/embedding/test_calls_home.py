"""Nothing leaves the machine unasked, and the hub is needed only for a model's first download."""

import os
import shutil
import subprocess
import sys
import threading
import uuid
from pathlib import Path

import pytest
from huggingface_hub import constants

from nextpick_engine.errors import SelectionError
from nextpick_worker.models.embedders.local import embed_items
from tests.embedding import tiny
from tests.embedding.mock_hub import Hub
from tests.support.api import ApiPool

EXPORTED = Path(__file__).with_name("exported_by_0.2.0")


@pytest.fixture
def hub(monkeypatch, tmp_path):
    with Hub() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setattr(constants, "ENDPOINT", server.url)
        template = server.url + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
        server.name = f"tiny/{uuid.uuid4().hex}"
        yield server
        server.closing.set()
        server.shutdown()


def restart():
    """Forgets what this process has found, and keeps the cache on disk."""
    if module := sys.modules.get("nextpick.embedders.hub"):
        module._found.clear()


def test_onnxruntime_keeps_no_device_id_and_queues_no_events(tmp_path):
    program = f"import nextpick; nextpick.load({str(EXPORTED)!r}).predict([[0.0] * 384])"
    # onnxruntime keeps quiet by itself where it sees the variables of a CI service.
    environment = {"HOME": str(tmp_path), "TMPDIR": str(tmp_path), "PYTHONPATH": os.pathsep.join(sys.path)}
    subprocess.run([sys.executable, "-c", program], env=environment, check=True)
    assert list(tmp_path.rglob("*")) == []


def test_a_download_asks_for_the_model_alone_and_tells_nothing_of_the_machine(hub, models):
    hub.publish(models.narrow)
    embed_items([{"text": "a"}], hub.name)
    assert [path for path, _ in hub.requests if hub.name not in path] == []
    assert [agent for _, agent in hub.requests if "torch" in agent or "agent" in agent] == []


def test_a_cached_model_needs_no_hub(hub, models):
    hub.publish(models.narrow)
    first = embed_items([{"text": "a"}], hub.name).vectors
    restart()
    hub.requests.clear()
    assert (embed_items([{"text": "a"}], hub.name).vectors == first).all()
    assert hub.requests == []


def test_a_silent_hub_is_given_up(hub, models, monkeypatch, tmp_path):
    monkeypatch.setattr("nextpick.embedders.hub.SILENT_SECONDS", 0.2)
    hub.is_silent = True
    with pytest.raises(SelectionError, match="could not be fetched"):
        embed_items([{"text": "a"}], hub.name)

    # Other libraries leave a copy in the cache without the list of its files.
    commit, cached = "a" * 40, tmp_path / "cache" / f"models--{hub.name.replace('/', '--')}"
    shutil.copytree(models.narrow, cached / "snapshots" / commit)
    (cached / "refs").mkdir(exist_ok=True)
    (cached / "refs" / "main").write_text(commit)
    assert embed_items([{"text": "a"}], hub.name).vectors.shape == (1, 8)


def test_a_pretrained_model_stays_at_its_commit_on_every_worker(hub, start_service, models, tmp_path):
    def proposed():
        job = pool.start_job(batch_size=1)
        service.run_jobs()
        job = pool.finish(job)
        assert (job["error"], job["warnings"]) == (None, [])
        return [span["label"] for span in pool.results(job)[0]["proposal"]]

    hub.publish(tiny.tagger(tmp_path / "tagger"))
    service = start_service(worker=False, embedders=hub.name)
    with service.client() as http:
        pool = ApiPool(http, task="tokens", classes=["person"], embedder=None, pretrained_model=hub.name)
        pool.upload([{"id": "post", "text": "a q b"}])
        assert proposed() == ["person"]
        hub.requests.clear()
        assert proposed() == ["person"]
        assert hub.requests == []

        hub.publish(models.narrow)
        shutil.rmtree(tmp_path / "cache")
        restart()
        assert proposed() == ["person"]
