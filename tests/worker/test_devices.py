"""A GPU that torch lists, but that does not work or has no room."""

import json

import pytest
import torch

from nextpick.embedders.placement import Placement
from nextpick_server.core.errors import SetupError
from nextpick_worker.jobs.handlers import HANDLERS
from nextpick_worker.models import devices
from tests.support.api import ApiPool, blobs
from tests.support.deployment import Deployment


@pytest.fixture
def gpu(monkeypatch):
    """One CUDA device, which computes on the CPU until `error` is set."""

    class Gpu:
        error = None

    def ones(*shape, device="cpu", **options):
        if Gpu.error and device != "cpu":
            raise RuntimeError(Gpu.error)
        return real(*shape, **options)

    real = torch.ones
    monkeypatch.setattr(torch, "ones", ones)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    return Gpu


def test_a_device_is_proved_before_it_is_taken(gpu, caplog):
    assert devices.choose("auto") == devices.choose("cuda:0") == "cuda:0"
    gpu.error = "CUDA error: no kernel image is available"
    assert devices.choose("auto") == "cpu"
    assert "no kernel image" in caplog.text
    for name, cause in (("cuda:0", "no kernel image"), ("cuda:1", "torch finds 1")):
        with pytest.raises(SetupError, match=cause):
            devices.choose(name)


@pytest.mark.parametrize("fatal", [False, True])
def test_only_an_error_that_ruins_the_device_ends_the_worker(fatal, gpu, start_service, monkeypatch):
    def failing(run):
        gpu.error = fatal and "CUDA error: an illegal memory access was encountered"
        raise RuntimeError("CUDA error")

    service = start_service(worker=False)
    service.runner.device = "cuda:0"
    monkeypatch.setitem(HANDLERS, "select", failing)
    with service.client() as http:
        pool = ApiPool(http)
        pool.upload(blobs(3))
        job = pool.start_job()
        service.run_jobs()
        assert service.runner.stopping.is_set() == fatal
        if fatal:
            left = http.get(f"/jobs/{job['id']}").json()
            assert (left["state"], left["attempt"]) == ("queued", 1)


def test_apples_gpu_is_taken_but_selection_stays_on_the_cpu(gpu, start_service, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    select, runs = HANDLERS["select"], []
    monkeypatch.setitem(HANDLERS, "select", lambda run: runs.append(run) or select(run))
    service = start_service(worker=False)
    service.runner.device = devices.choose("auto")
    with service.client() as http:
        pool = ApiPool(http)
        pool.upload(blobs(9))
        job = pool.start_job()
        service.run_jobs()
        assert pool.finish(job)["diagnostics"]["device"] == "cpu"
    assert runs[0].embedder_device == "mps"


class Cramped:
    """A network on a GPU that has room for so many inputs."""

    batch_size, dimension = 8, 1

    def __init__(self, room, error):
        self.model, self._room, self._error = self, room, error

    def to(self, device):
        self.device = device

    def __call__(self, inputs):
        if self.device != "cpu" and len(inputs) > self._room:
            raise self._error
        return torch.tensor(inputs)[:, None]


@pytest.mark.parametrize("error", [torch.OutOfMemoryError(), RuntimeError("MPS backend out of memory")])
@pytest.mark.parametrize(("room", "device"), [(8, "cuda:0"), (3, "cuda:0"), (0, "cpu")])
def test_an_embedder_short_of_memory_goes_on(room, device, error):
    placed, inputs = Placement(Cramped(room, error), "cuda:0"), [float(n) for n in range(7)]
    assert (placed(inputs)[:, 0].tolist(), placed.device) == (inputs, device)


def test_other_errors_of_the_gpu_reach_the_worker():
    with pytest.raises(RuntimeError, match="illegal"):
        Placement(Cramped(0, RuntimeError("illegal memory access")), "cuda:0")([1.0])


def test_serve_ends_if_its_device_is_not_there(tmp_path):
    refusal = Deployment(tmp_path).run("serve", "--port", 0, "--device", "cuda:99")
    *logged, last = refusal.stderr.splitlines()
    assert (refusal.returncode, "--device cpu" in last) == (1, True)
    assert any("There is no device cuda:99" in json.loads(line)["message"] for line in logged)
