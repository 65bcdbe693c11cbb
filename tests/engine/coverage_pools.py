"""Small pools for the tests of the coverage strategies."""

import numpy as np

from nextpick_engine.pool import Pool
from nextpick_engine.select import select


def blobs(sizes, width=8, spread=0.1, seed=0):
    """Far-apart clusters, and each item's cluster."""
    classes = np.repeat(np.arange(len(sizes)), sizes)
    noise = np.random.default_rng(seed).normal(0, spread, (len(classes), width))
    return (5 * np.eye(width)[classes] + noise).astype("f4"), classes


def pool_of(embeddings, labelled=(), classes=None, **more):
    labelled = np.array(sorted(labelled), np.int64)
    classes = np.zeros(len(embeddings), np.int64) if classes is None else classes
    candidates = np.setdiff1d(np.arange(len(embeddings)), [*labelled, *more.get("pending", ())])
    more.setdefault("class_count", int(classes.max()) + 1)
    return Pool(candidates, labelled, classes[labelled], embeddings=embeddings, **more)


def picked(pool, strategy, count, seed=0, **params):
    return [pick.row for pick in select(pool, strategy, count, params=params, seed=seed).picks]


def peer_labels(count, labelled):
    """As scikit-activeml takes them."""
    return np.where(np.isin(np.arange(count), labelled), 0.0, np.nan)


def plain_greedy(similarity, coverage, weights, count, costs=1.0):
    """Score every candidate again after every pick."""
    picks = []
    for _ in range(count):
        gains = np.maximum(similarity - coverage, 0) @ weights / costs
        gains[picks] = -1
        picks.append(int(gains.argmax()))
        coverage = np.maximum(coverage, similarity[picks[-1]])
    return picks
