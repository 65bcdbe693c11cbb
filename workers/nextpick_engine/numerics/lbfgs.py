"""L-BFGS for smooth convex losses. torch.optim's costs a second of imports at first use."""

from collections.abc import Callable

import torch
from torch import Tensor

from nextpick_engine.monitor import Monitor

HISTORY = 6
TOLERANCE = 1e-4


def minimise(
    objective: Callable[[Tensor], tuple[float, Tensor]], start: Tensor, steps: int, monitor: Monitor
) -> Tensor:
    """`objective` gives the loss and its gradient. Stops early once the loss no longer falls."""
    point = start
    loss, gradient = objective(point)
    history: list[tuple[Tensor, Tensor, float]] = []
    for step in range(steps):
        monitor.tick(step / steps)
        direction = _direction(gradient, history)
        slope = _dot(gradient, direction)
        for length in (0.3**shrinks for shrinks in range(12)):
            trial = torch.add(point, direction, alpha=length)
            trial_loss, trial_gradient = objective(trial)
            if trial_loss <= loss + 1e-4 * length * slope:
                break
        else:
            break
        move, change = trial - point, trial_gradient - gradient
        if (curvature := _dot(move, change)) > 1e-12:
            history = [*history[1 - HISTORY :], (move, change, curvature)]
        settled = loss - trial_loss <= TOLERANCE * abs(loss)
        point, loss, gradient = trial, trial_loss, trial_gradient
        if settled and step >= HISTORY:
            break
    return point


def _direction(gradient: Tensor, history: list[tuple[Tensor, Tensor, float]]) -> Tensor:
    direction = -gradient
    if not history:
        return direction / max(_dot(gradient, gradient) ** 0.5, 1e-12)
    weights = []
    for move, change, curvature in reversed(history):
        weights.append(_dot(move, direction) / curvature)
        direction.sub_(change, alpha=weights[-1])
    _, change, curvature = history[-1]
    direction *= curvature / max(_dot(change, change), 1e-30)
    for (move, change, curvature), weight in zip(history, reversed(weights), strict=True):
        direction.add_(move, alpha=weight - _dot(change, direction) / curvature)
    return direction


def _dot(a: Tensor, b: Tensor) -> float:
    return float(torch.dot(a.flatten(), b.flatten()))
