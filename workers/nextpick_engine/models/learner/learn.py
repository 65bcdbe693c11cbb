"""Trains the model that is handed over."""

from dataclasses import dataclass

import numpy as np
import torch

from nextpick_engine.errors import SelectionError
from nextpick_engine.models.base import Labelled
from nextpick_engine.models.learner.inputs import Figures, TrainingSet
from nextpick_engine.models.logistic import LogisticHead
from nextpick_engine.models.network import LINKS, Network
from nextpick_engine.models.ridge import RidgeHead
from nextpick_engine.models.softmax import SoftmaxHead
from nextpick_engine.numerics.space import Space, standardise_

FOLDS = 5


@dataclass(frozen=True)
class Learned:
    network: Network
    figures: Figures


def learn(data: TrainingSet, space: Space, seed: int) -> Learned:
    points, labels, count = space.take(data.rows), data.labels, len(data.rows)
    if data.task == "classification" and data.class_vectors is not None:
        named = np.flatnonzero(np.isfinite(data.class_vectors).all(1))
        names = torch.tensor(data.class_vectors[named], device=space.device)
        points = torch.cat([points, standardise_(names, space.centre, space.scale)])
        labels = np.concatenate([labels, named])
    if data.suggestions is not None:
        points = torch.cat([points, space.take(data.suggestions.rows)])
        labels = np.concatenate([labels, data.suggestions.labels])
    if not len(labels):
        raise SelectionError("A model needs labels, suggestions or class names to learn from.")

    def fit(kept: np.ndarray) -> Network:
        some = Labelled(
            points[kept], labels[kept], data.class_count, np.random.default_rng(seed), space.monitor
        )
        if data.task == "regression":
            ridge = RidgeHead.fit(some)
            bias = ridge.mean - ridge.centre.double() @ ridge.weights
            return Network.linear("identity", ridge.weights.float()[:, None], bias.float()[None])
        head = SoftmaxHead.fit(some) if data.task == "classification" else LogisticHead.fit(some)
        return Network.linear(LINKS[data.task], head.weights, head.bias)

    everything, accuracy = np.arange(len(labels)), None
    if data.task == "classification" and count >= 2 * FOLDS:
        right = 0
        for held in np.array_split(np.random.default_rng(seed).permutation(count), FOLDS):
            guesses = fit(np.setdiff1d(everything, held)).predict(points[held]).argmax(1).cpu().numpy()
            right += int((guesses == labels[held]).sum())
        accuracy = right / count
    return Learned(fit(everything), Figures("linear", count, accuracy))
