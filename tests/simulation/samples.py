"""Small real data for the simulation's tests."""

from functools import cache

from sklearn.datasets import load_digits

from nextpick_tools.simulation.dataset import hold_out


@cache
def digits():
    """8×8 images and their labels (Alpaydin and Kaynak, UCI)."""
    data = load_digits()
    return data.images, data.target


@cache
def digit_dataset():
    return hold_out(*digits(), test_share=0.25, seed=0)
