"""Every kind of job on a worker whose device is the stand-in for CUDA."""

import json
from types import SimpleNamespace

import pytest
import torch

from nextpick.embedders import speed
from nextpick.inference import OnnxModel
from nextpick_engine.numerics import storage
from nextpick_server.store import layers, workers
from nextpick_server.store import pools as pool_store
from nextpick_server.work import fairness
from nextpick_server.work.embedding.packaging import PACKAGE, PackageInputs
from nextpick_server.work.kinds import KINDS
from nextpick_worker.data import sharded_embeddings
from nextpick_worker.jobs.handlers import HANDLERS
from nextpick_worker.models.embedders import tuning
from nextpick_worker.models.heads import box_head, tagger
from tests.embedding import test_boxes, test_spans, test_tuning, tiny
from tests.engine.simulated_cuda import SimulatedCuda
from tests.support.api import blobs, ok
from tests.support.in_process import InProcess

CLASSES = ["0", "1", "2"]
COVERED = set()


def runs(*kinds):
    """The test fails unless jobs of those kinds have run in it."""
    COVERED.update(kinds)
    return pytest.mark.parametrize("gpu", [kinds], indirect=True, ids="+".join)


def test_every_kind_of_job_is_covered():
    assert KINDS.keys() == COVERED


class Watched(SimulatedCuda):
    def __init__(self):
        super().__init__()
        self.layers_run = []
        """The device, the precision and the number of inputs of each linear or convolutional layer."""

    def __torch_function__(self, function, types, args=(), kwargs=None):
        if function.__name__ in ("addmm", "conv2d", "linear"):
            inputs = args[function.__name__ == "addmm"]
            place = "cuda" if hasattr(inputs.untyped_storage(), "on_device") else "cpu"
            self.layers_run.append((place, inputs.dtype, len(inputs)))
        return super().__torch_function__(function, types, args, kwargs)

    @property
    def places(self):
        return {place for place, *_ in self.layers_run}


@pytest.fixture(scope="module")
def service(tmp_path_factory, models):
    with InProcess(tmp_path_factory.mktemp("gpu"), worker=False, embedders=f"{models.folder}/*") as running:
        running.runner.device = "cuda:0"
        yield running


@pytest.fixture
def gpu(request, service, monkeypatch):
    """`run` runs the jobs that are due, of which none may raise an error, and gives the stand-in."""
    ran, errors = set(), []

    def watched(handler):
        def handle(run):
            ran.add(run.job.kind)
            try:
                return handler(run)
            except Exception as error:
                errors.append(error)
                raise

        return handle

    def run():
        service.runner.check_in()
        with Watched() as device:
            service.run_jobs()
        if errors:
            raise errors[0]
        return device

    for kind, handler in HANDLERS.items():
        monkeypatch.setitem(HANDLERS, kind, watched(handler))
    monkeypatch.setattr(storage, "_resident", {})
    monkeypatch.setattr(speed, "_FEWEST_WEIGHTS", 0)
    yield SimpleNamespace(run=run)
    speed.accelerated.cache_clear()
    assert ran >= set(request.param)


def labelled(new_pool, count=300, **settings):
    pool = new_pool(classes=CLASSES, seed=0, **settings)
    pool.upload(blobs(count))
    pool.label({f"i{n}": str(n % 3) for n in range(45)})
    return pool


def computed(gpu, pool, path):
    pool.http.get(pool.path + path)
    assert gpu.run().waits
    return pool.get(path)


@runs("select", "similar", "ask")
def test_rankings(gpu, new_pool):
    pool = labelled(new_pool)
    suggestions = [{"id": f"i{n}", "label": str(n % 3 if n > 50 else 0)} for n in range(50, 200)]
    ok(pool.post("/suggestions", {"source": "llm", "suggestions": suggestions}))
    ranking = pool.start_job()
    search = ok(pool.post("/similar", {"ids": ["i1"]}))
    asking = ok(pool.post("/suggestions/next", {"source": "llm"}))
    gpu.run()
    assert pool.finish(ranking)["diagnostics"]["device"] == "cuda:0"
    assert pool.results(ranking)[0]["id"] == "i50"
    assert int(pool.results(search)[0]["id"][1:]) % 3 == 1
    assert pool.finish(asking)["result_count"]


@runs("report", "review", "map", "groups")
def test_views(gpu, new_pool):
    pool = labelled(new_pool, holdout_share=0.2)
    pool.upload([{"id": f"new{n}", "embedding": [0] * 7 + [30 + n / 9]} for n in range(40)])
    for path in ("/report", "/review", "/map", "/groups"):
        assert not computed(gpu, pool, path)["stale"], path


@runs("train", "predict")
def test_a_stored_model_predicts_on_the_device(gpu, new_pool, monkeypatch):
    pool = labelled(new_pool)
    ok(pool.post("/models", {}))
    gpu.run()
    monkeypatch.delattr(OnnxModel, "outputs")
    export = f"{pool.path}/export?predictions=true&format=jsonl"
    pool.http.get(export + "&wait=0")
    assert gpu.run().places == {"cuda"}
    items = [json.loads(line) for line in pool.http.get(export).text.splitlines()]
    assert [item["metadata"]["prediction"] for item in items[45:]] == CLASSES * 85


@pytest.fixture
def second_gpu(service):
    with service.db.write() as conn:
        workers.check_in(conn, "another", "cuda:1", ["default"])
    yield
    with service.db.write() as conn:
        workers.leave(conn, "another")


@runs("goal", "part")
@pytest.mark.parametrize(
    "goal", [{"kind": "finish"}, {"kind": "find", "class": "1"}, {"kind": "model"}], ids=str
)
def test_a_goals_step_is_shared_among_gpus(gpu, second_gpu, service, new_pool, goal, monkeypatch):
    monkeypatch.setattr(service.runner, "settings", service.settings.model_copy(update={"split_bytes": 1}))
    monkeypatch.setattr(sharded_embeddings, "FEWEST_ROWS", 200)
    monkeypatch.setattr(fairness, "RESERVED_SECONDS", -1)
    pool = labelled(new_pool, goal=goal)
    # The second step finds the model of the first one stored.
    for _ in range(2):
        job = pool.start_job()
        gpu.run()
        assert pool.finish(job)["result_count"]


@runs("embed", "train", "package")
def test_texts_are_embedded_tuned_and_packaged(gpu, service, new_pool, models, monkeypatch):
    monkeypatch.setattr(tuning, "MOST_STEPS", 2)
    pool = new_pool(embedder=models.narrow)
    texts, labels = test_tuning.texts(40, seed=0)
    pool.upload([{"id": n, "text": text, "label": labels[n]} for n, text in enumerate(texts)])
    assert ("cuda", torch.float16, len(set(texts))) in gpu.run().layers_run
    job = ok(pool.post("/models", {"tune": True}))
    gpu.run()
    assert "The tuned encoder is" in pool.finish(job)["diagnostics"]["tuning"]
    with service.db.write() as conn:
        record = pool_store.get(conn, pool.name, lock=True)
        embedder = layers.current(conn, record.id, record.version)["embedding"].meta["embedder"]
        job = {"id": PACKAGE.enqueue(conn, record, PackageInputs(embedder))}
    gpu.run()
    assert pool.finish(job)["diagnostics"]["runtime"] == "onnx"


def ranked_by_head(gpu, pool, head, monkeypatch):
    """The last of three rankings, and the stand-ins of the first, which reads the items, and of the last."""
    devices = []
    for steps in (5, 5, 35):
        monkeypatch.setattr(head, "STEPS", steps)
        job = pool.start_job(seed=0)
        devices.append(gpu.run())
    first, short, long = devices
    assert long.places == {"cuda"}
    assert long.waits - short.waits < 15
    return pool.results(job), first, long


@runs("select", "train")
def test_the_span_head_learns_and_proposes_on_the_device(gpu, new_pool, models, monkeypatch):
    embedder = tiny.word_model(models.folder / "words-on-gpu")
    pool = new_pool(task="tokens", embedder=embedder, classes=["person", "location"], batch_size=10)
    texts = [test_spans.post(n) for n in range(200)]
    pool.upload([{"id": n, "text": text} for n, text in enumerate(texts)])
    gpu.run()
    pool.label({str(n): test_spans.truth(texts[n]) for n in range(20)})
    picks, first, last = ranked_by_head(gpu, pool, tagger, monkeypatch)
    assert [test_spans.without_confidence(pick["proposal"]) for pick in picks] == [
        test_spans.truth(texts[int(pick["id"])]) for pick in picks
    ]
    assert ("cuda", torch.float16, 20) in first.layers_run
    assert last.waits < 100
    monkeypatch.setattr(tagger, "STEPS", 5)
    job = ok(pool.post("/models", {}))
    gpu.run()
    assert pool.finish(job)["state"] == "succeeded"


@runs("embed", "select")
def test_the_box_head_reads_batches_and_learns_on_the_device(gpu, new_pool, models, monkeypatch):
    embedder = tiny.patch_model(models.folder / "patches-on-gpu")
    pool = new_pool(task="detection", embedder=embedder, classes=["red", "blue"])
    pool.upload([test_boxes.scene(n)[0] for n in range(16)])
    gpu.run()
    pool.label({str(n): test_boxes.truth(n, None) for n in range(10)})
    picks, first, _ = ranked_by_head(gpu, pool, box_head, monkeypatch)
    assert {pick["predicted_by"] for pick in picks} == {"head"}
    assert ("cuda", torch.float16, 10) in first.layers_run


@runs("select")
def test_pretrained_models_propose(gpu, new_pool, models):
    boxes = new_pool(
        task="detection",
        embedder=None,
        classes=["cat"],
        pretrained_model=tiny.detector(models.folder / "detector-on-gpu"),
    )
    boxes.upload([test_boxes.scene(n)[0] for n in range(2)])
    spans = new_pool(
        task="tokens",
        embedder=None,
        classes=["person", "location"],
        pretrained_model=tiny.tagger(models.folder / "tagger-on-gpu"),
    )
    spans.upload([{"id": n, "text": test_spans.post(n)} for n in range(2)])
    for pool in (boxes, spans):
        job = pool.start_job()
        assert "cuda" in gpu.run().places
        assert all(pick["proposal"] for pick in pool.results(pool.finish(job)))
        assert len(pool.results(job)) == 2
