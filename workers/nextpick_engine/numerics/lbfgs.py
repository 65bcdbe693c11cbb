"""L-BFGS for smooth convex losses. torch.optim's costs a second of imports at first use."""

from collections.abc import Callable

import torch
from torch import Tensor

from nextpick_engine.monitor import Monitor

HISTORY = 6
TOLERANCE = 1e-4


def minimise(
    objective: Callable[[Tensor], tuple[Tensor, Tensor]], start: Tensor, steps: int, monitor: Monitor
) -> Tensor:
    """`objective` gives the loss and its gradient. Stops early once the loss no longer falls."""
    point = start
    value, gradient = objective(point)
    history: list[tuple[Tensor, Tensor, Tensor]] = []
    for step in range(steps):
        monitor.tick(step / steps)
        direction = _direction(gradient, history)
        descent = _dot(gradient, direction)
        for length in (0.3**shrinks for shrinks in range(12)):
            move = length * direction
            trial = point + move
            trial_value, trial_gradient = objective(trial)
            change = trial_gradient - gradient
            curvature = _dot(move, change)
            # Read together, since each read waits for the device.
            loss, trial_loss, slope, curved = torch.stack([value, trial_value, descent, curvature]).tolist()
            if trial_loss <= loss + 1e-4 * length * slope:
                break
        else:
            break
        if curved > 1e-12:
            history = [*history[1 - HISTORY :], (move, change, curvature)]
        point, value, gradient = trial, trial_value, trial_gradient
        if loss - trial_loss <= TOLERANCE * abs(loss) and step >= HISTORY:
            break
    return point


def _direction(gradient: Tensor, history: list[tuple[Tensor, Tensor, Tensor]]) -> Tensor:
    direction = -gradient
    if not history:
        return direction / _dot(gradient, gradient).sqrt().clamp_min(1e-12)
    weights = []
    for move, change, curvature in reversed(history):
        weights.append(_dot(move, direction) / curvature)
        direction.addcmul_(change, weights[-1], value=-1)
    _, change, curvature = history[-1]
    direction *= curvature / _dot(change, change).clamp_min(1e-30)
    for (move, change, curvature), weight in zip(history, reversed(weights), strict=True):
        direction.addcmul_(move, weight - _dot(change, direction) / curvature)
    return direction


def _dot(a: Tensor, b: Tensor) -> Tensor:
    return torch.dot(a.flatten(), b.flatten())
