"""From vectors and labels to a model: a teacher, its student, and for a table boosted trees."""

import numpy as np
import torch
from torch import Tensor

from nextpick_engine.errors import SelectionError
from nextpick_engine.models.cross_validation import Targets
from nextpick_engine.models.learner.distillation import distil
from nextpick_engine.models.learner.inputs import TrainingSet
from nextpick_engine.models.learner.model import OutOfFold, TrainedModel
from nextpick_engine.models.learner.sample import draw_sample
from nextpick_engine.models.learner.teacher import fit_teacher
from nextpick_engine.models.learner.views import Views
from nextpick_engine.models.network import LINKS, Link, Network, apply_link
from nextpick_engine.models.trees import Trees, boost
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
    _check(data)
    space = Space(array_reader(data.embeddings, torch.device(device)), rows, monitor or Monitor())
    rng = np.random.default_rng(seed % 2**63)
    with torch.no_grad():
        sample = draw_sample(data, space, rng)
        link, targets = sample.link, sample.targets.cpu()
        views = Views.of(sample.points, sample.base, space.monitor)
        teacher = fit_teacher(data, sample, views, space, rng)
        network = distil(teacher, sample, views, rng, space.monitor).rescaled(sample.deviation, sample.mean)
        method = max(teacher.shares, key=teacher.shares.__getitem__)
        held_out = apply_link(teacher.held_out, link).cpu()
        parts: list[tuple[float, Network | Trees]] = [(1.0, network)]
        if data.tabular and len(np.unique(targets.groups)) >= LABELS_FOR_TREES:
            trees, by_trees = boost(sample.points[: len(targets)].cpu(), targets, link, rng, space.monitor)
            compared = teacher.fitted
            if share := _share(by_trees[:compared], held_out[:compared], targets.first(compared), link):
                trees = trees.rescaled(sample.deviation, sample.mean).to(space.device)
                parts = [(1 - share, network), (share, trees)]
                method, held_out = "trees" if share > 0.5 else method, held_out.lerp(by_trees, share)
    predictions = OutOfFold(sample.rows[: len(targets)], held_out.numpy() * sample.deviation + sample.mean)
    return TrainedModel(data.task, space.centre, space.scale, parts, method, predictions)


def _check(data: TrainingSet) -> None:
    names = data.class_vectors if LINKS[data.task] == "softmax" else None
    suggested = data.suggestions is not None and np.isin(data.suggestions.rows, data.population).any()
    if not (len(data.rows) or suggested or (names is not None and np.isfinite(names).all(1).any())):
        raise SelectionError("A model needs labels, suggestions or class names to learn from.")
    if any(each is not None and len(each) != len(data.rows) for each in (data.weights, data.groups)):
        raise SelectionError("There must be as many weights and groups as labels.")
    if data.weights is not None and not ((data.weights >= 0) & (data.weights <= 1)).all():
        raise SelectionError("A label's weight must be from 0 to 1.")


def _share(trees: Tensor, others: Tensor, targets: Targets, link: Link) -> float:
    """The trees' share in the average of least squared error on held-out labels, in tenths."""
    values, counted = targets.values, targets.weights
    if link == "softmax":
        counted = counted * (values @ values.sum(0) > 1)
    apart = trees - others
    best = counted @ ((values - others) * apart).sum(1) / (counted @ apart.square().sum(1)).clamp_min(1e-12)
    return round(float(best.clamp(0, 1)), 1)
