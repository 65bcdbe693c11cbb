"""For each task: items as a caller sends them, its model's outputs, and an annotator's answer."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

CLASSES = ["a", "b", "c"]
ITEMS = 24
GRID = (12, 16)
SIDES = ("x", "y", "width", "height")


@dataclass(frozen=True)
class Sample:
    outputs: Callable[[np.random.Generator], dict]
    answer: Callable[[dict], object]
    """From an item of `/queries/next`."""


def probabilities(rng, *shape, classes=3):
    return rng.dirichlet(np.ones(classes), shape or None).tolist()


def box(*chances, **fields):
    return {"x": 10, "y": 20.5, "width": 30, "height": 40, "probabilities": list(chances)} | fields


def region(x, y, width, height, label="a"):
    return {"x": x, "y": y, "width": width, "height": height, "label": label}


def rectangles(regions):
    return [tuple(each[side] for side in SIDES) for each in regions]


def number(item):
    return int(item["id"][1:])


def _boxes(rng):
    found = probabilities(rng, rng.integers(4), classes=4)
    return {"boxes": [box(*chances[:3], embedding=rng.normal(size=4).tolist()) for chances in found]}


SAMPLES = {
    "multilabel": Sample(
        lambda rng: {"probabilities": rng.random(3).tolist()}, lambda item: CLASSES[: number(item) % 4]
    ),
    "regression": Sample(lambda rng: {"spread": rng.random()}, lambda item: 1.5 * number(item)),
    "detection": Sample(_boxes, lambda item: [region(5.0, 5.0, 50.0, 60.0)] * (number(item) % 3)),
    "tokens": Sample(
        lambda rng: {"token_probabilities": probabilities(rng, rng.integers(1, 9), classes=7)},
        lambda item: [{"start": 0, "end": 4, "label": "b"}] * (number(item) % 2),
    ),
    "segmentation": Sample(
        lambda rng: {
            "cell_probabilities": probabilities(rng, *GRID),
            "cell_embeddings": rng.normal(size=(*GRID, 4)).tolist(),
        },
        lambda item: [each | {"label": "c"} for each in item["regions"]],
    ),
}


def task_pool(new_pool, task, **settings):
    return new_pool(task=task, **({} if task == "regression" else {"classes": CLASSES}) | settings)


def embedded_items():
    points = np.random.default_rng(0).normal(size=(ITEMS, 5))
    return [{"id": f"i{n}", "text": f"item {n}", "embedding": at.tolist()} for n, at in enumerate(points)]


def outputs(task, seed=0, count=ITEMS):
    rng = np.random.default_rng(seed)
    return [{"id": f"i{n}"} | SAMPLES[task].outputs(rng) for n in range(count)]


def standing(pool):
    """All that a refused request must leave as it was."""
    described = pool.get()
    return described["version"], described["counts"], described["classes"], pool.labels()
