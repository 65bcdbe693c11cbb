"""A first guess at each item's class from the classes' names, in a fraction of a second."""

import numpy as np

from nextpick_engine.pool import Floats, Rows

STEPS = 3


def nearest_class(vectors: Floats, names: Floats, sample: Floats, labelled: Floats, labels: Rows) -> Rows:
    """Spherical k-means on a sample of the pool, whose centres start at the names and stay tied to them."""
    middle = sample.mean(0)
    points, anchors = _unit(sample - middle), _unit(names - names.mean(0))
    np.add.at(anchors, labels, _unit(labelled - middle))
    centres = _unit(anchors)
    for _ in range(STEPS):
        sums = np.zeros_like(centres)
        np.add.at(sums, (points @ centres.T).argmax(1), points)
        centres = _unit(anchors + _unit(sums))
    return np.asarray(((vectors - middle) @ centres.T).argmax(1))


def _unit(vectors: Floats) -> Floats:
    return np.asarray(vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-12), np.float32)
