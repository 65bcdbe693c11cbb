"""Ways to make a pool harder: rare classes and wrong labels."""

from typing import Literal

import numpy as np

from nextpick_engine.pool import Rows

Imbalance = Literal["none", "long-tail", "step"]


def imbalanced_rows(labels: Rows, shape: Imbalance, ratio: float, rng: np.random.Generator) -> Rows:
    """The rows left once classes are thinned, ascending.

    With the classes in order of size, the share kept falls from 1 to `ratio`: geometrically for a long
    tail, and at once after the first half for a step. No class vanishes.
    """
    if shape == "none":
        return np.arange(len(labels))
    classes, sizes = np.unique(labels, return_counts=True)
    position = np.linspace(0, 1, len(classes))
    shares = ratio ** (position if shape == "long-tail" else position > 0.5)
    kept = [
        rng.choice(np.flatnonzero(labels == classes[c]), max(1, round(share * sizes[c])), replace=False)
        for c, share in zip(np.argsort(-sizes, kind="stable"), shares, strict=True)
    ]
    return np.sort(np.concatenate(kept))


def noisy_labels(labels: Rows, class_count: int, share: float, rng: np.random.Generator) -> Rows:
    """A copy in which that share of the labels is changed to another class, drawn uniformly."""
    noisy = labels.copy()
    wrong = rng.choice(len(labels), round(share * len(labels)), replace=False)
    noisy[wrong] = (labels[wrong] + rng.integers(1, class_count, len(wrong))) % class_count
    return noisy
