"""A team that slips, and items for it."""

import numpy as np

CLASSES = ["a", "b", "c", "d"]
SLIPS = {"careful": 0.03, "average": 0.06, "careless": 0.25}


def items(count, distance=5):
    points = np.random.default_rng(0).normal(size=(count, 8))
    points[np.arange(count), np.arange(count) % len(CLASSES)] += distance
    return [
        {"id": f"i{n}", "embedding": p.tolist(), "data": {"text": f"text {n}"}} for n, p in enumerate(points)
    ]


def truth(item):
    return CLASSES[int(item[1:]) % len(CLASSES)]


def answer(annotator, item):
    """The same each time. A slip is to the next class."""
    row = int(item[1:])
    slips = np.random.default_rng([row, *annotator.encode()]).random() < SLIPS.get(annotator, 0)
    return CLASSES[(row + slips) % len(CLASSES)]


def label(pool, annotator, ids):
    return pool.label({item: answer(annotator, item) for item in ids}, annotator)
