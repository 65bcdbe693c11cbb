"""From a pool's vectors and labels to a trained model."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from nextpick_engine.errors import SelectionError
from nextpick_engine.models.base import Model
from nextpick_engine.models.learner.inputs import Figures, Suggestions, TrainingSet
from nextpick_engine.models.learner.learn import learn
from nextpick_engine.models.learner.sample import Sample
from nextpick_engine.models.network import LINKS, Link, Network
from nextpick_engine.monitor import Monitor
from nextpick_engine.numerics.space import Space
from nextpick_engine.numerics.storage import array_reader
from nextpick_worker.models.trained import CPU, TrainedModel
from nextpick_worker.models.trees import boost

__all__ = ["Suggestions", "TrainingSet", "class_texts", "train"]

LABELS_FOR_FIGURES = 10
LABELS_FOR_TREES = 30


def train(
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
    figures = _figures(Figures(method, len(data.rows)), held_out, targets[: len(held_out)], sample)
    return TrainedModel(data.task, space.centre.cpu(), space.scale, parts, figures)


def _share(trees: Tensor, others: Tensor, targets: Tensor, link: Link) -> float:
    """The trees' share in the average of least squared error on held-out labels, in tenths."""
    if link == "softmax":
        counted = targets @ targets.sum(0) > 1
        trees, others, targets = trees[counted], others[counted], targets[counted]
    apart = (trees - others).flatten()
    best = (targets - others).flatten() @ apart / (apart @ apart).clamp_min(1e-12)
    return round(float(best.clamp(0, 1)), 1)


def _figures(figures: Figures, held_out: Tensor, targets: Tensor, sample: Sample) -> Figures:
    if len(targets) < LABELS_FOR_FIGURES:
        return figures
    if sample.link == "softmax":
        return replace(figures, accuracy=float((held_out.argmax(1) == targets.argmax(1)).double().mean()))
    if sample.link == "sigmoid":
        said, true = held_out > 0.5, targets > 0.5
        either = int(said.sum() + true.sum())
        return replace(figures, accuracy=2 * int((said & true).sum()) / either if either else None)
    error, variance = float((held_out - targets).square().mean()), float(targets.var(correction=0))
    return replace(
        figures,
        root_mean_squared_error=sample.deviation * error**0.5,
        r_squared=1 - error / variance if variance else None,
    )


def class_texts(classes: Sequence[str], descriptions: Mapping[str, str]) -> list[str]:
    """What to embed for `TrainingSet.class_vectors`: each name as words, and its description if any."""
    names = (name.replace("_", " ") for name in classes)
    return [
        f"{words}: {descriptions[name]}" if descriptions.get(name) else words
        for name, words in zip(classes, names, strict=True)
    ]
