"""BADGE: k-means++ on the gradients g = q ⊗ z of the last layer, where q = p − onehot(argmax p).

No g is ever built, because gᵢ·gⱼ = (qᵢ·qⱼ)(zᵢ·zⱼ).
"""

from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from torch import Tensor

from nextpick_engine.catalog import Params
from nextpick_engine.context import Context
from nextpick_engine.models.tasks.parts import combined, present, with_background
from nextpick_engine.numerics.distances import squared_norms
from nextpick_engine.numerics.space import LARGEST_COORDINATE
from nextpick_engine.numerics.storage import Reader, memoised
from nextpick_engine.picking.seeding import Geometry, draw_apart
from nextpick_engine.pool import Rows

SKETCH = 256


def select(context: Context, params: Params) -> None:
    batch, rows = context.batch, context.candidates
    classes = context.probabilities(rows[:1]).shape[1]
    space = context.space()
    # A gradient depends on where the origin is, so the embeddings are scaled but not centred.
    scale = max(space.scale, float(space.centre.abs().max()))

    def of_items(some: Rows) -> Tensor:
        p = context.probabilities(some)
        q = p - p.round() if context.pool.label_kind == "classes" else residuals(p)
        return torch.cat([q, _scaled(space.raw(some), scale)], 1)

    factors: Reader = of_items
    if context.pool.label_kind == "boxes" and present(context.pool.box_embeddings) is not None:
        factors, classes = box_gradients(context, scale), 1
    elif context.pool.label_kind == "boxes":
        context.warn("There are no box embeddings, so badge took each image's boxes as one average box.")

    def over_factors(compute: Callable[[Tensor], Tensor], some: Rows) -> Tensor:
        return context.items.map(lambda block: compute(factors(block)), some, classes + space.width)

    centres = np.concatenate([context.pool.pending, batch.rows])
    if not len(centres):
        norms = over_factors(partial(gradient_norms, classes=classes), rows)
        centres, length = rows[[int(norms.argmax())]], float(norms.max()) ** 0.5 * scale
        batch.offer(centres[0], length, "Its label would change the model most.", gradient_norm=length)
    geometry = Geometry(over_factors, partial(gradient_distances, classes=classes), scale)
    draw_apart(context, geometry, centres, "Its label would change the model in a new direction.")


def box_gradients(context: Context, scale: float) -> Reader:
    """Factors 1 and g = Σ q ⊗ z over an image's boxes: the gradient of a detector's classification layer.

    That sum has no small factors, so it is sketched: (qA) * (zB), for random signs A and B, keeps inner
    products in expectation.
    """
    boxes, embeddings = context.pool.box_probabilities, context.pool.box_embeddings
    assert boxes is not None
    assert embeddings is not None
    a, b = (
        torch.as_tensor(context.rng.choice([-1, 1], (width, SKETCH)), device=context.device).float()
        for width in (boxes.values.shape[1] + 1, embeddings.values.shape[1])
    )

    def sketch(p: Tensor, z: Tensor) -> Tensor:
        return torch.mul(residuals(with_background(p)) @ a, _scaled(z, scale) @ b).div_(SKETCH**0.5)

    def factors(rows: Rows) -> Tensor:
        gradients = combined(context.items, rows, "sum", sketch, boxes, embeddings)
        return torch.nn.functional.pad(gradients, (1, 0), value=1.0)

    return memoised(factors, context.items.row_count, 1 + SKETCH, context.device)


def _scaled(embeddings: Tensor, scale: float) -> Tensor:
    return embeddings.mul_(1 / scale).clamp_(-LARGEST_COORDINATE, LARGEST_COORDINATE)


def residuals(probabilities: Tensor) -> Tensor:
    """q = p − onehot(argmax p)."""
    predicted = probabilities.argmax(1, keepdim=True)
    q = probabilities.scatter_add(1, predicted, probabilities.new_full(predicted.shape, -1))
    # Tiny values would become denormal numbers, which are very slow, in the products.
    return torch.nn.functional.hardshrink(q, 1e-12)


def gradient_norms(factors: Tensor, classes: int) -> Tensor:
    """‖g‖² for rows that hold q and then z."""
    return squared_norms(factors[:, :classes]) * squared_norms(factors[:, classes:])


def gradient_distances(a: Tensor, b: Tensor, classes: int) -> Tensor:
    """‖gᵢ − gⱼ‖² for rows that hold q and then z."""
    products = (a[:, :classes] @ b[:, :classes].T).mul_(a[:, classes:] @ b[:, classes:].T).mul_(-2)
    return products.add_(gradient_norms(a, classes)[:, None]).add_(gradient_norms(b, classes)).clamp_min_(0)
