"""The CUDA path against the CPU's. Needs only torch, numpy and pytest."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from nextpick_engine.models.discriminant import discriminant
from nextpick_engine.models.learner.inputs import TrainingSet
from nextpick_engine.models.learner.training import fit
from nextpick_engine.monitor import Monitor
from nextpick_engine.numerics import storage
from nextpick_engine.numerics.kde import KernelDensity
from nextpick_engine.strategies import dw_mala
from tests.engine.samples import CLASSIFIERS, blobs, make_pool, random_probabilities, rows_of, run

pytestmark = [pytest.mark.cuda, pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA device")]
POINTS, LABELS = blobs(3000, width=32)
POOL = make_pool(POINTS, LABELS, labelled=300, pending=10, probabilities=random_probabilities(3000))


@pytest.mark.parametrize("name", CLASSIFIERS)
@pytest.mark.parametrize("params", [{}, {"min_distance": 1, "balance_by": "predicted_class", "budget": 40}])
def test_every_strategy_fills_a_batch_the_same_way_twice(name, params):
    pool = replace(POOL, probabilities=None)
    first, second = (rows_of(run(pool, name, 40, params, device="cuda")) for _ in range(2))
    assert len(set(first)) == 40
    assert first == second


@pytest.mark.parametrize(
    "name", ["random", "margin", "entropy", "kcenter-greedy", "dwds", "dwus", "maxherding"]
)
def test_the_same_picks_as_on_the_cpu(name):
    assert rows_of(run(POOL, name, 40, device="cuda")) == rows_of(run(POOL, name, 40))


def test_the_same_density_as_on_the_cpu():
    points = torch.tensor(POINTS) / 10
    on_cpu = KernelDensity(points[:2000], 0.3, Monitor()).log_density(points)
    on_gpu = KernelDensity(points[:2000].cuda(), 0.3, Monitor()).log_density(points.cuda())
    np.testing.assert_allclose(on_gpu.cpu(), on_cpu, atol=1e-3)


def test_screening_in_half_precision_gives_the_exact_sums_picks(monkeypatch):
    monkeypatch.setattr(dw_mala, "SCREEN_ABOVE", 1000)
    screened, exact = (
        rows_of(run(POOL, "dw-mala", 40, {"samples": 4000, "density": density}, device="cuda"))
        for density in ("auto", "exact")
    )
    assert len(set(screened) & set(exact)) >= 38


def test_the_discriminant_is_repeatable():
    points, labels = torch.tensor(POINTS).cuda(), torch.tensor(LABELS).cuda()
    assert torch.equal(discriminant(points, labels, 3)[0], discriminant(points, labels, 3)[0])


def test_the_learner_is_repeatable_and_as_accurate_as_on_the_cpu():
    points, labels = blobs(2000, width=32, classes=5, apart=0.5)
    data = TrainingSet(points, np.arange(2000), np.arange(100), labels[:100])
    first, second, on_cpu = (fit(data, device=device).predict(points) for device in ("cuda", "cuda", "cpu"))
    assert np.array_equal(first, second)
    assert np.mean(first.argmax(1) == labels) == pytest.approx(np.mean(on_cpu.argmax(1) == labels), abs=0.02)


def test_the_sampler_adapts():
    assert run(POOL, "dw-mala", 5, device="cuda").diagnostics["mala"]["acceptance"] == pytest.approx(
        0.574, abs=0.08
    )


def test_the_pool_stays_on_the_device_and_streaming_gives_the_same_ranking():
    pool = replace(POOL, embeddings_key="pool-1")
    resident = run(pool, "kcenter-greedy", 40, device="cuda")
    assert [key for key, _ in storage._resident] == ["pool-1"]
    assert run(pool, "kcenter-greedy", 40, device="cuda", memory_bytes=1) == resident
