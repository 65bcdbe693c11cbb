"""The teacher: linear and kernel candidates, stacked. It predicts only the items that it was given."""

from collections import defaultdict
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from nextpick_engine.models.cross_validation import Targets
from nextpick_engine.models.learner.inputs import TrainingSet
from nextpick_engine.models.learner.kernel import kernel_ridge
from nextpick_engine.models.learner.linear import linear
from nextpick_engine.models.learner.sample import Sample
from nextpick_engine.models.learner.stacking import Candidate, stack
from nextpick_engine.models.learner.views import Views, standardised
from nextpick_engine.models.learner.weak_labels import from_names, from_suggestions
from nextpick_engine.models.softmax import UNSEEN_LOGIT
from nextpick_engine.monitor import Monitor
from nextpick_engine.numerics.space import Space

MOST_LABELS = 2500
"""Kernel regression takes time in the cube of their number. The student learns from the others too."""
LINEAR_PRIOR = {"softmax": 0.15, "sigmoid": 0.25, "identity": 2.0}
"""Small where its scores are logits already: those of the other candidates run from 0 to 1."""
WEAK_LABELS_WORTH = 5
"""Labels a class. With that many, the candidates that go by labels alone have half their prior weight."""
LONE_LABEL = 0.25
"""How much a class's only label counts. Left out it is always wrong, as an item of an unseen class will be,
but picks that cover the pool leave fewer such items than their lone labels suggest."""
CAUTION = 0.8
"""Weights fitted to n labels are too sure, and are divided by 1 + CAUTION / ∛n. Found by experiment."""


@dataclass(frozen=True)
class Teacher:
    shares: dict[str, float]
    """Each method's part in the spread of the scores."""
    scores: Tensor
    """For every point of the sample, before the link."""
    held_out: Tensor
    """For each labelled point, the scores without the labels of its group."""
    fitted: int
    """How many labels it learned from. They are the first."""
    ruled_out: Tensor
    """In the scores: a large negative number for each class that nothing names, and 0 for the others."""


def fit_teacher(
    data: TrainingSet, sample: Sample, views: Views, space: Space, rng: np.random.Generator
) -> Teacher:
    link, targets = sample.link, sample.targets.first(MOST_LABELS)
    values = targets.values
    weak = _weak_candidates(data, sample, views, targets, space, rng)
    supervised = _supervised_candidates(sample, views, targets, rng, space.monitor) if len(targets) else []
    earned = len(targets) / (len(targets) + WEAK_LABELS_WORTH * values.shape[1]) if weak else 1
    candidates = weak + [replace(each, prior=earned * each.prior) for each in supervised]
    counted = targets.weights
    if link == "softmax" and not weak:
        counted = torch.where(values @ values.sum(0) == 1, LONE_LABEL * counted, counted)
    if link == "identity":
        total = sum(each.prior for each in candidates)
        candidates = [replace(each, prior=each.prior / total) for each in candidates]
    weights, intercept = stack(candidates, values, counted, link, space.monitor)
    if link == "softmax" and len(targets):
        weights = [weight / (1 + CAUTION / len(targets) ** (1 / 3)) for weight in weights]
    ruled_out = UNSEEN_LOGIT * ((sample.targets.values.sum(0) == 0) & (link == "softmax" and not weak))
    offsets = ruled_out + intercept
    pairs = list(zip(weights, candidates, strict=True))
    shares: defaultdict[str, float] = defaultdict(float)
    for weight, each in pairs:
        shares[each.method] += weight * float(each.scores.std(0, correction=0).mean()) + 1e-9
    scores = sum((weight * each.scores for weight, each in pairs), offsets)
    held_out = sum((weight * each.held_out for weight, each in pairs), offsets)
    held_out = torch.cat([held_out, scores[len(targets) : len(sample.targets)]])
    # A later label whose copy was learned from takes that copy's scores.
    groups, places = sample.targets.groups, np.arange(len(sample.targets))
    places = np.where((places >= len(targets)) & (groups < len(targets)), groups, places)
    return Teacher(
        {method: share / sum(shares.values()) for method, share in shares.items()},
        scores,
        held_out[torch.as_tensor(places, device=scores.device)],
        len(targets),
        ruled_out,
    )


def _supervised_candidates(
    sample: Sample, views: Views, targets: Targets, rng: np.random.Generator, monitor: Monitor
) -> list[Candidate]:
    link, labelled = sample.link, torch.arange(len(targets), device=sample.points.device)
    candidates = [Candidate("linear", LINEAR_PRIOR[link], *linear(views.points, targets, link, monitor))]
    centred = replace(targets, values=targets.values - (0.5 if link == "sigmoid" else 0))
    # A graph has little to add once most of its points are labelled.
    diffused = views.diffused(rng) if 2 * len(sample.targets) < len(sample.rows) else None
    for method, prior, points in (
        ("kernel", 2.0, views.points),
        ("kernel", 2.0, views.directions),
        ("graph", 3.0, views.smoothed(views.directions)),
        ("graph", 1.5, diffused),
    ):
        if points is not None:
            scores = kernel_ridge(standardised(points), labelled, centred, monitor)
            candidates.append(Candidate(method, prior, *scores))
    return candidates


def _weak_candidates(
    data: TrainingSet, sample: Sample, views: Views, targets: Targets, space: Space, rng: np.random.Generator
) -> list[Candidate]:
    found = []
    if sample.link == "softmax" and data.class_vectors is not None:
        found.append(from_names(space.place(data.class_vectors), targets, views, space.monitor))
    if data.suggestions is not None:
        found.append(from_suggestions(data.suggestions, sample, len(targets), views, rng, space.monitor))
    return [each for each in found if each is not None]
