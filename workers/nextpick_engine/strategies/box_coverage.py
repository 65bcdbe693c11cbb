"""What auto does on a detection pool: cover the boxes that the model is unsure of, each class counting alike.

The mean of an image's box embeddings hides one rare object among many common ones, and so does the sum of
their uncertainties. Here the boxes are the targets, and an image covers one as well as its nearest box does.
"""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from nextpick_engine.catalog.regions import RegionParams
from nextpick_engine.context import Context
from nextpick_engine.models.tasks import parts
from nextpick_engine.numerics.distances import nearest_squared
from nextpick_engine.numerics.space import centre_and_scale, standardise_
from nextpick_engine.picking.herding import COPY, gaussian, in_stages, kernel_matrix, pick_greedily
from nextpick_engine.pool import Ragged, Rows
from nextpick_engine.strategies import auto

SCORED = 100_000
IMAGES = 2000
BOXES_AN_IMAGE = 32
TARGETS = 3000


def select(context: Context, params: RegionParams) -> None:
    boxes, vectors = (
        parts.present(each) for each in (context.pool.box_probabilities, context.pool.box_embeddings)
    )
    if boxes is None or vectors is None or params.aggregate or not boxes.counts[context.candidates].any():
        auto.select(context, params)
    else:
        in_stages(context, lambda rows, count: _stage(context, boxes, vectors, rows, count))


def _stage(context: Context, boxes: Ragged, vectors: Ragged, rows: Rows, count: int) -> None:
    rows = context.sample(rows[boxes.counts[rows] > 0], SCORED)
    if not len(rows):
        return
    counts = torch.as_tensor(boxes.counts[rows], device=context.device).float()
    expected = counts @ context.probabilities(rows)

    def need(probabilities: Tensor) -> Tensor:
        """A box's uncertainty, times its share of its class. Background has no share."""
        share = probabilities @ (1 + expected).reciprocal()
        return parts.box_uncertainty(probabilities, "margin") * share + 1e-12

    if len(rows) > IMAGES:
        context.report_sample("images", IMAGES, len(rows))
        priority = parts.combined(context.items, rows, "sum", need, boxes).cpu().numpy()
        rows = np.sort(rows[np.argsort(-priority / (1 - context.rng.random(len(rows))))[:IMAGES]])
    points, needs, owners = _neediest(context, boxes, vectors, rows, need)
    centre, scale = centre_and_scale(points[:: len(points) // TARGETS + 1])
    standardise_(points, centre, scale)
    chances = needs.double().cpu().numpy()
    draws = torch.as_tensor(context.rng.multinomial(TARGETS, chances / chances.sum()), device=context.device)
    targets, weights = points[draws > 0], draws[draws > 0].float()

    covered = context.sample(context.covered[boxes.counts[context.covered] > 0], IMAGES, None)
    gaps = targets.new_full((len(targets),), torch.inf)
    if len(covered):
        known = standardise_(_neediest(context, boxes, vectors, covered, need)[0], centre, scale)
        gaps = nearest_squared(targets, known, context.monitor)
    # As for items, the width is the gap that so many random images would leave. Half must stay outside.
    drawn = context.sample(np.arange(len(rows)), min(len(covered) + count, len(rows) // 2 + 1), None)
    of_drawn = torch.isin(owners, torch.as_tensor(drawn, device=context.device))
    left = nearest_squared(targets, points[of_drawn], context.monitor)
    width = float(left[left > COPY].median().nan_to_num(1))

    similarity = targets.new_zeros((len(rows), len(targets)))
    for some, theirs in zip(points.split(2048), owners.split(2048), strict=True):
        kernel = kernel_matrix(context, some, targets, lambda squared: gaussian(squared, width))
        similarity.scatter_reduce_(0, theirs[:, None].expand_as(kernel), kernel, "amax")
    pick_greedily(context, rows, similarity, gaussian(gaps, width), weights, count)


def _neediest(
    context: Context, boxes: Ragged, vectors: Ragged, rows: Rows, need: Callable[[Tensor], Tensor]
) -> tuple[Tensor, Tensor, Tensor]:
    """Of each image's neediest boxes: the embeddings, the needs, and the image's position in `rows`."""
    found = []
    for position, row in enumerate(rows[:, None]):
        context.monitor.tick()
        needs = need(parts.read(boxes, row, context.device))
        needs, kept = needs.topk(min(len(needs), BOXES_AN_IMAGE))
        found.append((parts.read(vectors, row, context.device)[kept], needs, torch.full_like(kept, position)))
    points, needs, owners = map(torch.cat, zip(*found, strict=True))
    return points, needs, owners
