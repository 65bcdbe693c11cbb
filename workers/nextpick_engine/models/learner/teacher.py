"""The teacher: linear and kernel candidates, stacked. It predicts only the items that it was given."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from nextpick_engine.models.learner.hints import from_names, from_suggestions
from nextpick_engine.models.learner.inputs import TrainingSet
from nextpick_engine.models.learner.kernel import kernel_ridge
from nextpick_engine.models.learner.linear import linear
from nextpick_engine.models.learner.sample import Sample
from nextpick_engine.models.learner.stacking import Candidate, stack
from nextpick_engine.models.learner.views import Views, standardised
from nextpick_engine.models.softmax import UNSEEN_LOGIT
from nextpick_engine.numerics.space import Space, standardise_

MOST_LABELS = 2500
"""Kernel regression takes time in the cube of their number. The student learns from the others too."""
KERNEL_PRIOR = {"softmax": 3.0, "sigmoid": 3.0, "identity": 0.25}
LINEAR_PRIOR = 0.25
NAMES_PRIOR = 10.0
SUGGESTIONS_PRIOR = {"softmax": 2.0, "sigmoid": 2.0, "identity": 1 / 3}


@dataclass(frozen=True)
class Teacher:
    shares: dict[str, float]
    """Each method's part in the spread of the scores."""
    scores: Tensor
    """For every point of the sample, before the link."""
    held_out: Tensor
    """For the labelled points that it learned from, which are the first: the scores without their label."""
    ruled_out: Tensor
    """In the scores: a large negative number for each class that nothing names, and 0 for the others."""


def teach(data: TrainingSet, sample: Sample, views: Views, space: Space, rng: np.random.Generator) -> Teacher:
    link, targets = sample.link, sample.targets[:MOST_LABELS]
    hints = _hints(data, sample, views, space, rng, len(targets))
    candidates = hints + (_learners(sample, views, targets, space) if len(targets) else [])
    counted = targets.new_ones(len(targets), dtype=torch.bool)
    if link == "softmax" and not hints:
        # Nothing can predict a class's only label without it.
        counted = targets @ targets.sum(0) > 1
    weights, intercept = stack(candidates, targets, counted, link, space.monitor)
    ruled_out = UNSEEN_LOGIT * ((sample.targets.sum(0) == 0) & (link == "softmax" and not hints))
    offsets = ruled_out + intercept
    pairs = list(zip(weights, candidates, strict=True))
    shares: defaultdict[str, float] = defaultdict(float)
    for weight, each in pairs:
        shares[each.method] += weight * float(each.scores.std(0, correction=0).mean()) + 1e-9
    return Teacher(
        {method: share / sum(shares.values()) for method, share in shares.items()},
        sum((weight * each.scores for weight, each in pairs), offsets),
        sum((weight * each.held_out for weight, each in pairs), offsets),
        ruled_out,
    )


def _learners(sample: Sample, views: Views, targets: Tensor, space: Space) -> list[Candidate]:
    link, labelled = sample.link, torch.arange(len(targets), device=targets.device)
    candidates = [
        Candidate("linear", LINEAR_PRIOR, *linear(views.points, labelled, targets, link, space.monitor))
    ]
    centred = targets - (0.5 if link == "sigmoid" else 0)
    for method, points in (
        ("kernel", views.points),
        ("kernel", views.directions),
        ("graph", standardised(views.smoothed(views.directions))),
    ):
        candidates.append(
            Candidate(method, KERNEL_PRIOR[link], *kernel_ridge(points, labelled, centred, space.monitor))
        )
    return candidates


def _hints(
    data: TrainingSet, sample: Sample, views: Views, space: Space, rng: np.random.Generator, labels: int
) -> list[Candidate]:
    found = []
    if sample.link == "softmax" and data.class_vectors is not None:
        names = torch.tensor(data.class_vectors, dtype=torch.float32, device=space.device)
        if names.isfinite().all(1).any():
            found.append(
                ("names", NAMES_PRIOR, from_names(standardise_(names, space.centre, space.scale), views))
            )
    if data.suggestions is not None:
        for scores in from_suggestions(data.suggestions, sample, views, rng, space.monitor):
            found.append(("suggestions", SUGGESTIONS_PRIOR[sample.link], scores))
    return [Candidate(method, prior, scores, scores[:labels]) for method, prior, scores in found]
