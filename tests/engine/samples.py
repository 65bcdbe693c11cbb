"""Small pools, and a quick way to run any strategy on them."""

from dataclasses import fields

import numpy as np
import torch
from torch.overrides import TorchFunctionMode

from nextpick_engine.catalog import STRATEGIES
from nextpick_engine.models.tasks.base import Items
from nextpick_engine.monitor import Monitor
from nextpick_engine.pool import Pool
from nextpick_engine.select import select

CLASSIFIERS = [name for name, strategy in STRATEGIES.items() if "classification" in strategy.tasks]
QUICK = {"samples": 300, "steps": 5}


def blobs(count=120, width=8, classes=3, seed=0, apart=3.0):
    """Points and their classes, which take turns."""
    rng = np.random.default_rng(seed)
    labels = np.arange(count) % classes
    points = apart * rng.normal(size=(classes, width))[labels] + rng.normal(size=(count, width))
    return points.astype(np.float32), labels


def make_pool(embeddings, labels=None, labelled=0, pending=0, **others):
    """The first rows are labelled, the next pending, and the rest candidates. Every row has a score."""
    count = len(embeddings)
    labels = np.arange(count) % 3 if labels is None else labels
    others = {"class_count": 3, "scores": np.sin(np.arange(count, dtype=np.float32)), **others}
    return Pool(
        candidates=np.arange(labelled + pending, count),
        labelled=np.arange(labelled),
        labels=labels[:labelled],
        pending=np.arange(labelled, labelled + pending),
        embeddings=embeddings if isinstance(embeddings, np.memmap) else np.asarray(embeddings, np.float32),
        **others,
    )


def random_probabilities(count, classes=3, seed=1):
    return np.random.default_rng(seed).dirichlet(np.ones(classes), count).astype(np.float32)


def head_probabilities(points, labels, known, rows, class_count):
    """Of the built-in head for those rows, once it has learned the labels of the `known` ones."""
    pool = Pool(known[:0], known, labels[known], class_count=class_count, embeddings=points)
    items = Items(pool, torch.device("cpu"), Monitor())
    return items.space.map(items.softmax_head.predict, rows).numpy()


def run(pool, name, size, params=None, **options):
    known = {field.name for field in fields(STRATEGIES[name].params)}
    quick = {key: value for key, value in QUICK.items() if key in known}
    return select(pool, name, size, params={**quick, **(params or {})}, **options)


def rows_of(ranking):
    return [pick.row for pick in ranking.picks]


class LargestTensor(TorchFunctionMode):
    """Records the size of the largest tensor made inside it."""

    values = 0

    def __torch_function__(self, function, types, args=(), kwargs=None):
        result = function(*args, **(kwargs or {}))
        if isinstance(result, torch.Tensor):
            self.values = max(self.values, result.numel())
        return result
