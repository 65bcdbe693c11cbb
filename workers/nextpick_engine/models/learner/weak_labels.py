"""Candidates that need no label: from the names of the classes, and from suggestions."""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize, one_hot

from nextpick_engine.models.cross_validation import Targets
from nextpick_engine.models.learner.inputs import Suggestions
from nextpick_engine.models.learner.kernel import kernel_ridge
from nextpick_engine.models.learner.linear import linear
from nextpick_engine.models.learner.sample import Sample
from nextpick_engine.models.learner.stacking import Candidate, stack
from nextpick_engine.models.learner.views import Views
from nextpick_engine.models.network import Link
from nextpick_engine.monitor import Monitor

MOST_SUGGESTIONS = 1500
"""In the regressions. The neighbours' vote counts them all."""
FOLDS = 5
ROUNDS = 3
SHARPNESS = 20.0
NAMES_KERNEL = (1.0, 0.04)
"""Its width and ridge, which cannot be tuned before there are labels."""
NAMES_PRIOR = 12.0
SUGGESTIONS_PRIOR = 12.0


def from_names(names: Tensor, targets: Targets, views: Views, monitor: Monitor) -> Candidate | None:
    """Kernel regression on the labels, with each class's name as one more labelled point.

    A name lies apart from real items, so it first moves towards those that it wins. A NaN name is left out.
    """
    known = names.isfinite().all(1)
    if not known.any():
        return None
    points = normalize(views.smoothed(normalize(views.points)))
    start = centres = normalize(names[known])
    for _ in range(ROUNDS):
        shares = (SHARPNESS * points @ centres.T).softmax(1)
        centres = normalize(start + normalize(shares.T @ points))
    places = torch.arange(len(points) + len(centres), device=points.device)
    named = Targets.independent(known.float().diag()[known])
    both = Targets(
        torch.cat([targets.values, named.values]),
        torch.cat([targets.weights, named.weights]),
        np.concatenate([targets.groups, len(targets) + named.groups]),
    )
    scores, held_out = kernel_ridge(
        torch.cat([points, centres]),
        torch.cat([places[: len(targets)], places[len(points) :]]),
        both,
        monitor,
        fixed=NAMES_KERNEL,
    )
    return Candidate("names", NAMES_PRIOR, scores[: len(points)], held_out[: len(targets)])


def from_suggestions(
    suggestions: Suggestions,
    sample: Sample,
    labels: int,
    views: Views,
    rng: np.random.Generator,
    monitor: Monitor,
) -> Candidate | None:
    """Mostly what the other items' suggestions predict for an item, and also its own."""
    order = np.argsort(sample.rows)
    places = order[np.searchsorted(sample.rows, suggestions.rows, sorter=order).clip(max=len(order) - 1)]
    inside = sample.rows[places] == suggestions.rows
    if not inside.any():
        return None
    device = sample.points.device
    confidences = np.nan_to_num(suggestions.confidences[inside], nan=1.0)
    trust = torch.tensor(confidences, dtype=torch.float32, device=device)[:, None]
    votes = sample.encode(suggestions.labels[inside]) - (0.5 if sample.link == "sigmoid" else 0)
    where = (torch.as_tensor(places[inside], device=device),)
    trusted = trust.new_zeros(len(order), 1).index_put_(where, trust, accumulate=True)
    own = votes.new_zeros(len(order), votes.shape[1]).index_put_(where, trust * votes, accumulate=True)
    # Confidence weighs a number against other suggestions, but must not draw it towards the mean.
    own /= trusted.clamp_min(1e-6 if sample.link == "identity" else 1)
    some = torch.as_tensor(rng.permutation(np.unique(places[inside]))[:MOST_SUGGESTIONS], device=device)
    predicted = _predicted(own, trusted > 0, some, sample.link, views, monitor)
    scores = (torch.where(trusted > 0, own, predicted) + 5 * predicted) / 6
    return Candidate("suggestions", SUGGESTIONS_PRIOR, scores, scores[:labels])


def _predicted(own: Tensor, has: Tensor, some: Tensor, link: Link, views: Views, monitor: Monitor) -> Tensor:
    """The neighbours' vote and two regressions on `some`, weighed by how well they predict those unseen.

    Neighbours share a topic, so their vote says little of a class that is no topic, such as a stance.
    """

    def vote(voters: Tensor) -> Tensor:
        covered = views.neighbourhood_mean(views.smoothed(voters.float()))
        return views.neighbourhood_mean(views.smoothed(own * voters)) / covered.clamp_min(0.1)

    nearby = vote(has)
    fitted, held_out = kernel_ridge(views.directions, some, Targets.independent(own[some]), monitor)
    fitted[some] = held_out
    if link != "softmax":
        return (4 * nearby + fitted) / 5
    unseen = torch.zeros_like(held_out)
    for fold in range(FOLDS):
        unseen[fold::FOLDS] = vote(has.index_fill(0, some[fold::FOLDS], False))[some[fold::FOLDS]]
    targets = Targets.independent(one_hot(own[some].argmax(1), own.shape[1]).float())
    logits, held_logits = linear(torch.cat([views.points[some], views.points]), targets, link, monitor)
    logits = logits[len(some) :].index_copy(0, some, held_logits)
    candidates = [
        Candidate("graph", 3.0, nearby, unseen),
        Candidate("kernel", 3.0, fitted, held_out),
        Candidate("linear", 0.15, logits, held_logits),
    ]
    weights, _ = stack(candidates, targets.values, targets.weights, link, monitor)
    return (
        torch.stack([w * each.scores for w, each in zip(weights, candidates, strict=True)]).sum(0).softmax(1)
    )
