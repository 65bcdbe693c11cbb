import numpy as np
import pytest
import torch

from nextpick_engine.monitor import Monitor
from nextpick_engine.numerics import storage
from nextpick_engine.numerics.blocks import map_blocks
from nextpick_engine.numerics.distances import k_nearest_squared, nearest_index, nearest_squared

CPU = torch.device("cpu")


def fitting(most):
    def compute(block):
        if block.stop - block.start > most:
            raise torch.OutOfMemoryError
        return torch.arange(block.start, block.stop)

    return compute


def test_blocks_shrink_after_running_out_of_memory():
    assert map_blocks(fitting(7), 100, 64, Monitor()).tolist() == list(range(100))


def test_a_single_row_that_does_not_fit_raises():
    with pytest.raises(torch.OutOfMemoryError):
        map_blocks(fitting(0), 100, 64, Monitor())


def test_tiled_distances_match_the_whole_matrix():
    points, others = torch.randn(1900, 6, generator=torch.Generator().manual_seed(0)).split([700, 1200])
    exact = torch.cdist(points.double(), others.double()).square().sort(1)
    assert nearest_squared(points, others, Monitor()).numpy() == pytest.approx(exact.values[:, 0], abs=1e-4)
    assert torch.equal(nearest_index(points, others, Monitor()), exact.indices[:, 0])
    three = k_nearest_squared(points, others, 3, Monitor())
    assert three.numpy() == pytest.approx(exact.values[:, :3].numpy(), abs=1e-4)


def test_a_resident_copy_is_kept_until_its_key_changes_and_only_if_it_fits(monkeypatch):
    monkeypatch.setattr(storage, "_resident", {})

    def first_value(value, key, memory_bytes=1000):
        array = np.full((5, 2), value, np.float32)
        return float(storage.resident_reader(array, key, CPU, memory_bytes, Monitor())(np.array([3]))[0, 0])

    assert [first_value(1, "a"), first_value(2, "a"), first_value(3, "b")] == [1, 1, 3]
    assert [first_value(4, "b", memory_bytes=10), first_value(5, None), first_value(6, None)] == [4, 5, 6]
