"""A small pool of each task, with as much or as little from the model as a test wants."""

from dataclasses import replace

import numpy as np

from nextpick_engine.pool import Pool, Ragged

ITEMS, LABELLED, CLASSES, WIDTH = 40, 8, 3, 5
GRID = (10, 12)
TAKEN = [(0.13, 0.2, 0.31, 0.27), (0.6, 0.55, 0.4, 0.45)]


def ragged(items, width=None):
    counts = np.array([len(vectors) for vectors in items])
    values = np.array([vector for vectors in items for vector in vectors], np.float32)
    return Ragged(values.reshape(counts.sum(), width or -1), counts.cumsum() - counts, counts)


def bare(task, items=ITEMS, **fields):
    return Pool(candidates=np.arange(items), task=task, **fields)


def with_outputs(task):
    """What a caller's model gives. Only multi-label, regression and tokens have item embeddings."""
    rng = np.random.default_rng(0)

    def probabilities(*shape, classes=CLASSES):
        return rng.dirichlet(np.full(classes, 0.5), shape).astype(np.float32)

    def normal(*shape):
        return rng.standard_normal((*shape, WIDTH), np.float32)

    counts = np.arange(ITEMS) % 5
    pool = Pool(
        candidates=np.arange(LABELLED, ITEMS - 1),
        labelled=np.arange(LABELLED),
        pending=np.array([ITEMS - 1]),
        task=task,
        class_count=0 if task == "regression" else CLASSES,
        scores=rng.random(ITEMS, np.float32),
        groups=np.arange(ITEMS) % 2,
    )
    if task == "multilabel":
        return replace(pool, embeddings=normal(ITEMS), labels=rng.random((LABELLED, CLASSES)) < 0.4)
    if task == "regression":
        return replace(pool, embeddings=normal(ITEMS), labels=1e6 * rng.standard_normal(LABELLED))
    if task == "detection":
        return replace(
            pool,
            box_probabilities=ragged([probabilities(n, classes=CLASSES + 1)[:, :-1] for n in counts]),
            box_embeddings=ragged([normal(n) for n in counts]),
        )
    if task == "tokens":
        tokens = ragged([probabilities(n + 1) for n in counts])
        pool = replace(pool, embeddings=normal(ITEMS), token_probabilities=tokens)
        return replace(pool, token_embeddings=ragged([normal(n + 1) for n in counts]))
    partly = np.arange(LABELLED, LABELLED + 16)
    return replace(
        pool,
        labelled=np.concatenate([pool.labelled, partly]),
        cell_probabilities=probabilities(ITEMS, *GRID),
        cell_embeddings=normal(ITEMS, *GRID) + normal(ITEMS, 1, 1),
        taken_regions=dict.fromkeys(range(LABELLED), ((0, 0, 1, 1),)) | dict.fromkeys(partly.tolist(), TAKEN),
    )


def shared_area(a, b):
    across = min(a[0] + a[2], b[0] + b[2]) - max(a[0], b[0])
    down = min(a[1] + a[3], b[1] + b[3]) - max(a[1], b[1])
    return max(across, 0) * max(down, 0)


def assert_clear(regions, taken):
    """Inside the image, and overlapping neither each other nor what is taken."""
    assert regions
    for index, region in enumerate(regions):
        x, y, width, height = region
        assert min(x, y) >= 0
        assert min(width, height) > 0
        assert max(x + width, y + height) <= 1 + 1e-9
        assert all(shared_area(region, other) < 2e-7 for other in [*regions[:index], *taken])
