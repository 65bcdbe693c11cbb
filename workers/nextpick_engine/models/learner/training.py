"""From a pool's vectors and labels to a trained model."""

import numpy as np
import torch
from torch import Tensor

from nextpick_engine.errors import SelectionError
from nextpick_engine.models.base import Model
from nextpick_engine.models.learner.inputs import TrainingSet
from nextpick_engine.models.learner.learn import learn
from nextpick_engine.models.learner.model import CPU, OutOfFold, TrainedModel
from nextpick_engine.models.network import LINKS, Link, Network
from nextpick_engine.models.trees import boost
from nextpick_engine.monitor import Monitor
from nextpick_engine.numerics.space import Space
from nextpick_engine.numerics.storage import array_reader

LABELS_FOR_TREES = 30


def fit(
    data: TrainingSet, *, seed: int = 0, device: str = "cpu", monitor: Monitor | None = None
) -> TrainedModel:
    """Raises `SelectionError` where there is nothing to learn from."""
    if data.task not in LINKS:
        raise SelectionError(f"No model can be trained for a {data.task} pool.")
    rows = np.union1d(data.population, data.rows)
    if not len(rows):
        raise SelectionError("A model needs items that have embeddings.")
    space = Space(array_reader(data.embeddings, torch.device(device)), rows, monitor or Monitor())
    rng = np.random.default_rng(seed % 2**63)
    with torch.no_grad():
        learned = learn(data, space, rng)
        sample, method, held_out = learned.sample, learned.method, learned.held_out.cpu()
        targets = sample.targets.cpu()
        parts: list[tuple[float, Model]] = [(1.0, Network.from_state(learned.network.state(), CPU))]
        if data.tabular and len(targets) >= LABELS_FOR_TREES:
            trees, by_trees = boost(
                sample.points[: len(targets)].cpu(), targets, sample.link, rng, space.monitor
            )
            by_trees = by_trees[: len(held_out)]
            if share := _share(by_trees, held_out, targets[: len(held_out)], sample.link):
                parts = [(1 - share, parts[0][1]), (share, trees.rescaled(sample.deviation, sample.mean))]
                method, held_out = "trees" if share > 0.5 else method, held_out.lerp(by_trees, share)
    predictions = OutOfFold(sample.rows[: len(held_out)], held_out.numpy() * sample.deviation + sample.mean)
    return TrainedModel(data.task, space.centre.cpu(), space.scale, parts, method, predictions)


def _share(trees: Tensor, others: Tensor, targets: Tensor, link: Link) -> float:
    """The trees' share in the average of least squared error on held-out labels, in tenths."""
    if link == "softmax":
        counted = targets @ targets.sum(0) > 1
        trees, others, targets = trees[counted], others[counted], targets[counted]
    apart = (trees - others).flatten()
    best = (targets - others).flatten() @ apart / (apart @ apart).clamp_min(1e-12)
    return round(float(best.clamp(0, 1)), 1)
