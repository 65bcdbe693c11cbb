"""Regression: ridge on scikit-learn's diabetes set, split afresh for each seed."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from sklearn.datasets import load_diabetes
from sklearn.linear_model import RidgeCV
from sklearn.metrics import root_mean_squared_error
from sklearn.preprocessing import scale

from benchmarks.tasks.experiment import Choose, Experiment, first_labels, plain, unlabelled, with_picks
from benchmarks.tasks.features import Arrays
from nextpick_engine.pool import Pool

ITEMS = 300
BATCH = 10
ROUNDS = 6


def diabetes(_: Path) -> Arrays:
    inputs, targets = load_diabetes(return_X_y=True)
    return {"embeddings": scale(inputs).astype(np.float32), "labels": targets}


def curve(arrays: Arrays, choose: Choose, seed: int) -> Iterator[tuple[float, float]]:
    order = np.random.default_rng([seed, 1]).permutation(len(arrays["labels"]))
    inputs, targets = arrays["embeddings"][order], arrays["labels"][order]

    labelled = first_labels(ITEMS, BATCH, seed)
    for done in range(1, ROUNDS + 1):
        model = RidgeCV(np.logspace(0, 3, 7)).fit(inputs[labelled], targets[labelled])
        yield len(labelled), root_mean_squared_error(targets[ITEMS:], model.predict(inputs[ITEMS:]))
        if done < ROUNDS:
            pool = Pool(
                candidates=unlabelled(ITEMS, labelled),
                labelled=labelled,
                labels=targets[labelled],
                task="regression",
                embeddings=inputs[:ITEMS],
            )
            labelled = with_picks(labelled, choose(pool, BATCH))


EXPERIMENT = Experiment(
    diabetes,
    curve,
    metric="RMSE (lower is better)",
    cost="patients",
    seeds=20,
    rows=plain("random", "auto", "coreset", "entropy"),
)
