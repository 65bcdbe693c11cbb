"""Candidates that need no label: from the names of the classes, and from suggestions."""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from nextpick_engine.models.learner.inputs import Suggestions
from nextpick_engine.models.learner.kernel import kernel_ridge
from nextpick_engine.models.learner.sample import Sample
from nextpick_engine.models.learner.views import Views
from nextpick_engine.monitor import Monitor

MOST_SUGGESTIONS = 1500
"""In the kernel regression. The neighbours' vote counts them all."""
ROUNDS = 3
SHARPNESS = 20.0


def from_names(names: Tensor, views: Views) -> Tensor:
    """Each item's cosine with each class's name, once the name has moved towards the items that it wins.

    A name that is NaN wins none.
    """
    known = names.isfinite().all(1)
    points = normalize(views.smoothed(normalize(views.points)))
    start = centres = normalize(names[known])
    for _ in range(ROUNDS):
        shares = (SHARPNESS * points @ centres.T).softmax(1)
        centres = normalize(start + normalize(shares.T @ points))
    scores = points.new_zeros(len(points), len(names))
    scores[:, known] = points @ centres.T
    return scores


def from_suggestions(
    suggestions: Suggestions, sample: Sample, views: Views, rng: np.random.Generator, monitor: Monitor
) -> list[Tensor]:
    """An item's own suggestions, its neighbours', and a kernel regression on them. 0 stands for none."""
    order = np.argsort(sample.rows)
    places = order[np.searchsorted(sample.rows, suggestions.rows, sorter=order).clip(max=len(order) - 1)]
    inside = sample.rows[places] == suggestions.rows
    if not inside.any():
        return []
    device = sample.points.device
    given = np.ones(len(inside)) if suggestions.confidences is None else suggestions.confidences
    trust = torch.tensor(np.nan_to_num(given[inside], nan=1.0), dtype=torch.float32, device=device)[:, None]
    votes = sample.encode(suggestions.labels[inside]) - (0.5 if sample.link == "sigmoid" else 0)
    where = (torch.as_tensor(places[inside], device=device),)
    trusted = trust.new_zeros(len(order), 1).index_put_(where, trust, accumulate=True)
    own = votes.new_zeros(len(order), votes.shape[1]).index_put_(where, trust * votes, accumulate=True)
    # Confidence weighs a number against other suggestions, but must not draw it towards the mean.
    own /= trusted.clamp_min(1e-6 if sample.link == "identity" else 1)
    some = torch.as_tensor(rng.permutation(np.unique(places[inside]))[:MOST_SUGGESTIONS], device=device)
    fitted, held_out = kernel_ridge(views.directions, some, own[some], monitor)
    fitted[some] = held_out
    covered = views.neighbourhood_mean(views.smoothed((trusted > 0).float()))
    nearby = views.neighbourhood_mean(views.smoothed(own)) / covered.clamp_min(0.1)
    return [torch.where(trusted > 0, own, fitted), nearby, fitted]
