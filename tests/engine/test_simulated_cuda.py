"""The CUDA path, as far as it can be checked without a GPU."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from nextpick_engine.catalog import STRATEGIES
from nextpick_engine.models.learner.inputs import Suggestions, TrainingSet
from nextpick_engine.models.learner.training import fit
from nextpick_engine.numerics import kde, storage
from nextpick_engine.numerics.products import products
from nextpick_engine.picking import farthest
from nextpick_engine.strategies import dw_mala
from nextpick_engine.strategies.shared import screening
from tests.engine.samples import CLASSIFIERS, blobs, make_pool, random_probabilities, rows_of, run
from tests.engine.simulated_cuda import DeviceMismatch, SimulatedCuda
from tests.engine.tasks.pools import with_outputs

POOL = make_pool(*blobs(400), labelled=30, pending=3, embeddings_key="pool")
GIVEN = replace(POOL, probabilities=random_probabilities(400))
OTHER_TASKS = [
    (task, name) for name, entry in STRATEGIES.items() for task in entry.tasks if task != "classification"
]


@pytest.fixture(autouse=True)
def fresh_device(monkeypatch):
    monkeypatch.setattr(storage, "_resident", {})


def on_device(pool, name, size, params=None, device=None):
    with device or SimulatedCuda():
        return rows_of(run(pool, name, size, params, device="cuda"))


@pytest.mark.parametrize(
    "mistake",
    [
        lambda x: x + torch.ones(2),
        lambda x: (2 * x).numpy(),
        lambda x: torch.ones(2)[x.long()],
        lambda x: torch.rand(2, device=x.device, generator=torch.Generator()),
    ],
)
def test_the_stand_in_refuses_what_cuda_refuses(mistake):
    with SimulatedCuda(), pytest.raises(DeviceMismatch):
        mistake(torch.ones(2, device="cuda"))


@pytest.mark.parametrize("name", CLASSIFIERS)
def test_the_cpus_picks_with_the_built_in_head_and_every_constraint(name):
    params = {"min_distance": 1, "balance_by": "predicted_class", "budget": 6}
    assert on_device(POOL, name, 8, params) == rows_of(run(POOL, name, 8, params))


@pytest.mark.parametrize(
    "params",
    [
        {"space": "pca", "combine": "sum"},
        {"space": "probabilities", "batch": "top_k"},
        {"distance": "knn"},
        {"distance": "cosine"},
        {"distance": "lpips", "layers": [3, 5]},
    ],
    ids=str,
)
def test_the_cpus_picks_for_dw_malas_variants(params):
    pool = replace(GIVEN, labelled=GIVEN.labelled[:0], pending=GIVEN.pending[:0], labels=None)
    assert on_device(pool, "dw-mala", 15, params) == rows_of(run(pool, "dw-mala", 15, params))


@pytest.mark.parametrize(("task", "name"), OTHER_TASKS)
def test_the_cpus_picks_for_the_other_tasks(task, name):
    pool = with_outputs(task)
    assert on_device(pool, name, 3) == rows_of(run(pool, name, 3))


@pytest.mark.parametrize("name", CLASSIFIERS)
def test_the_host_does_not_wait_for_each_pick(name):
    few, many = SimulatedCuda(), SimulatedCuda()
    on_device(GIVEN, name, 30, device=few)
    assert on_device(GIVEN, name, 130, device=many) == rows_of(run(GIVEN, name, 130))
    assert many.waits - few.waits < 50


def test_fitting_the_head_waits_once_a_step_and_not_for_each_product():
    given, fitted = SimulatedCuda(), SimulatedCuda()
    on_device(GIVEN, "auto", 8, device=given)
    on_device(POOL, "auto", 8, device=fitted)
    assert fitted.waits - given.waits < 200


@pytest.mark.parametrize("task", ["classification", "multilabel", "regression"])
def test_the_learner_fits_and_predicts_on_the_device(task):
    points, classes = blobs(120)
    labels = {
        "classification": classes,
        "multilabel": classes[:, None] >= [0, 1, 2],
        "regression": classes / 2,
    }
    rows, known = np.arange(120), np.arange(45)
    data = TrainingSet(
        points,
        rows,
        known,
        labels[task][known],
        task,
        3,
        class_vectors=points[:3],
        suggestions=Suggestions(rows[40:], labels[task][40:], np.ones(len(rows) - 40)),
        tabular=True,
        weights=np.full(45, 0.9),
        groups=known % 39,
    )
    with SimulatedCuda():
        model = fit(data, device="cuda")
        assert model.outputs(torch.tensor(points)).is_cuda
        predicted = model.predict(points)
    assert np.abs(predicted - fit(data).predict(points)).mean() < 0.02


@pytest.mark.parametrize("labelled", [0, 100])
def test_dw_mala_screens_in_half_precision_and_reports_exact_densities(monkeypatch, labelled):
    monkeypatch.setattr(dw_mala, "SCREEN_ABOVE", 500)
    monkeypatch.setattr(screening, "PROBES", 50)
    monkeypatch.setattr(farthest, "SHORTLIST", 32)
    pool, kinds = make_pool(*blobs(1000, width=24, apart=1), labelled=labelled), []
    monkeypatch.setattr(kde, "products", lambda a, *more: kinds.append(a.dtype) or products(a, *more))
    with SimulatedCuda():
        screened, exact = (
            run(pool, "dw-mala", 10, {"samples": 4000, "density": density}, device="cuda")
            for density in ("auto", "exact")
        )
    assert kinds[0] == torch.bfloat16
    assert rows_of(screened) == rows_of(exact)
    for rough, summed in zip(screened.picks, exact.picks, strict=True):
        assert rough.explanation["log_density"] == pytest.approx(summed.explanation["log_density"], abs=1e-4)


def test_the_pool_is_copied_to_the_device_once():
    on_device(GIVEN, "coreset", 5)
    (first,) = storage._resident.values()
    on_device(replace(GIVEN, candidates=GIVEN.candidates[5:]), "kmeans-pp", 5)
    (second,) = storage._resident.values()
    assert second is first


@pytest.mark.parametrize("name", CLASSIFIERS)
def test_a_pool_larger_than_memory_bytes_is_streamed_and_gives_the_same_ranking(name):
    with SimulatedCuda():
        streamed = run(POOL, name, 6, device="cuda", memory_bytes=POOL.embeddings.nbytes - 1)
        assert not storage._resident
        assert streamed == run(POOL, name, 6, device="cuda", memory_bytes=POOL.embeddings.nbytes)
    assert storage._resident or "embeddings" not in STRATEGIES[name].needs


class ShortOfMemory(SimulatedCuda):
    refusals = 0

    def __init__(self, refuses):
        super().__init__()
        self.refuses = refuses

    def __torch_function__(self, function, types, args=(), kwargs=None):
        result = super().__torch_function__(function, types, args, kwargs)
        if isinstance(result, torch.Tensor) and self.refuses(result):
            self.refusals += 1
            raise torch.OutOfMemoryError
        return result


def test_smaller_blocks_give_the_same_picks():
    device = ShortOfMemory(lambda tensor: tensor.numel() > 200_000)
    params = {"samples": 2000}
    assert on_device(GIVEN, "dw-mala", 9, params, device) == rows_of(run(GIVEN, "dw-mala", 9, params))
    assert device.refusals
    assert storage._resident


def test_the_pool_is_streamed_when_its_copy_leaves_no_room():
    device = ShortOfMemory(lambda tensor: bool(storage._resident))
    assert on_device(GIVEN, "coreset", 9, device=device) == rows_of(run(GIVEN, "coreset", 9))
    assert device.refusals
    assert not storage._resident
