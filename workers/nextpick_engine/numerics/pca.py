"""Principal component analysis."""

import numpy as np
import torch
from torch import Tensor


def principal_axes(points: Tensor, count: int, rng: np.random.Generator) -> Tensor:
    """The leading directions of centred points, as columns, by subspace iteration."""
    start = rng.standard_normal((points.shape[1], min(2 * count + 10, *points.shape)), np.float32)
    basis = torch.as_tensor(start, device=points.device)
    for _ in range(6):
        basis = torch.linalg.qr(points.T @ (points @ basis)).Q
    rotation: Tensor = torch.linalg.svd(points @ basis, full_matrices=False).Vh
    return basis @ rotation[:count].T
