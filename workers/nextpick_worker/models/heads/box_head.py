"""The box head: it finds the centres of objects on a grid of patches, and their sizes.

Boxes here are left, top, right and bottom in fractions of the image.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn.functional import max_pool2d, pixel_shuffle

from nextpick_engine.monitor import Monitor
from nextpick_engine.pool import Floats, Mask, Rows

Grid = NDArray[np.float16]
"""(height, width, values)."""

HIDDEN, STEPS, BATCH, RATE = 64, 200, 3, 0.01
FINER = 2
"""Cells along a patch's side, so that two small objects can share a patch."""
MOST_BOXES = 100
FAINTEST = 0.1
_DUPLICATE, _NESTED = 0.45, 0.8
# An output of zero then means a seventh of the image's side.
_LOG_SCALE = 2


@dataclass(frozen=True)
class Objects:
    corners: Floats
    classes: Rows


@dataclass(frozen=True)
class Detections:
    """The boxes found in one image, the surest first."""

    corners: Floats
    probabilities: Floats
    """(boxes, classes). What a row lacks of 1 is the chance that it is background."""
    embeddings: Floats | None = None


class BoxNetwork(nn.Module):
    def __init__(self, grids: Sequence[Grid], class_count: int) -> None:
        super().__init__()
        sample = torch.from_numpy(np.stack(grids[:32])).float().flatten(0, 2)
        self.centre = nn.Buffer(sample.mean(0))
        self.scale = nn.Buffer(sample.var(0).mean().sqrt().clamp_min(1e-6))
        self.narrow = nn.Linear(sample.shape[1], HIDDEN)
        self.mix = nn.Conv2d(HIDDEN, HIDDEN, 3, padding=1)
        self.out = nn.Conv2d(HIDDEN, FINER**2 * (class_count + 5), 1)

    def forward(self, grids: Tensor) -> tuple[Tensor, Tensor]:
        """For each cell the scores of the classes and the background, and a box; and each patch's state."""
        own = self.narrow((grids - self.centre) / self.scale).permute(0, 3, 1, 2)
        states = (own + self.mix(own.relu())).relu()
        return pixel_shuffle(self.out(states), FINER).permute(0, 2, 3, 1), states.permute(0, 2, 3, 1)


def train(
    grids: Sequence[Grid],
    labels: Sequence[Objects],
    class_count: int,
    seed: int = 0,
    monitor: Monitor | None = None,
    device: str = "cpu",
) -> BoxNetwork:
    network, generator = BoxNetwork(grids, class_count), torch.Generator().manual_seed(seed)
    for layer in (network.narrow, network.mix, network.out):
        nn.init.normal_(layer.weight, std=0.5 * layer.weight[0].numel() ** -0.5, generator=generator)
        assert layer.bias is not None
        nn.init.zeros_(layer.bias)
    network.to(device)
    cells = _cells(FINER * grids[0].shape[0], FINER * grids[0].shape[1])
    inputs = [torch.from_numpy(grid).to(device) for grid in grids]
    targets = [torch.stack(part) for part in zip(*(_targets(one, cells) for one in labels), strict=True)]
    # The cells near an object are found here, since finding them in each step would wait for the device.
    nearby = [share.nonzero()[:, 0].to(device) for share in targets[2]]
    targets = [part.to(device) for part in targets]
    # A rare class counts as much as a common one in mAP. The root keeps the probabilities usable.
    counts = np.bincount(np.concatenate([objects.classes for objects in labels]), minlength=class_count)
    weights = torch.tensor([*np.minimum((counts.max() / np.maximum(counts, 1)) ** 0.5, 4), 1]).to(
        network.scale
    )
    steps = int(STEPS * np.clip(len(grids) / 25, 1, 9) ** 0.5)
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.1, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, RATE, total_steps=steps)
    with torch.enable_grad():
        for batch in torch.randint(len(grids), (steps, BATCH), generator=generator).tolist():
            if monitor is not None:
                monitor.tick()
            outputs = network(torch.stack([inputs[at] for at in batch]).float())[0].flatten(0, 2)
            kind, heat, share, boxes = (torch.cat([part[at] for at in batch]) for part in targets)
            near = torch.cat([nearby[at] + place * cells[..., 0].numel() for place, at in enumerate(batch)])
            scores = outputs[:, :-4].T.contiguous().log_softmax(0)
            own = scores[kind[near], near] * heat[near] * weights[kind[near]]
            missed = -own.sum() - (scores[-1] * (1 - heat)).sum()
            misplaced = (share[near] * (outputs[near, -4:] - boxes[near]).abs().sum(1)).sum()
            optimiser.zero_grad()
            (missed / (heat.sum() + 1) + misplaced / (share.sum() + 1)).backward()
            optimiser.step()
            schedule.step()
    return network.requires_grad_(False)


def detect(network: BoxNetwork, grids: Sequence[Grid]) -> list[Detections]:
    outputs, states = network(torch.from_numpy(np.stack(grids)).to(network.scale.device).float())
    return list(map(_decode, outputs.cpu(), states.cpu()))


def _decode(outputs: Tensor, states: Tensor) -> Detections:
    probabilities = outputs[..., :-4].permute(2, 0, 1).contiguous().softmax(0)[:-1]
    heat = probabilities.sum(0)
    peaks = (heat * (heat == max_pool2d(heat[None], 3, 1, 1)[0])).flatten()
    peaks, places = peaks.topk(min(MOST_BOXES, len(peaks)))
    down, across = torch.unravel_index(places[peaks >= FAINTEST], heat.shape)
    found = outputs[down, across]
    sizes = (found[:, -2:] - _LOG_SCALE).clamp(-7, 0).exp()
    centres = (_cells(*heat.shape)[down, across] + found[:, -4:-2] * sizes / 2).clamp(0, 1)
    corners = torch.cat([centres - sizes / 2, centres + sizes / 2], 1).clamp(0, 1)
    kept = ~(overlaps(corners, corners).triu(1) > _DUPLICATE).any(0)
    parts = corners, probabilities[:, down, across].T, states[down // FINER, across // FINER]
    return Detections(*(part[kept].numpy() for part in parts))


def are_nested(found: Detections) -> Mask:
    """Which boxes lie in or around a surer one of their class, as the head's do on a large object."""
    corners, classes = torch.from_numpy(found.corners), torch.from_numpy(found.probabilities.argmax(1))
    shared, own, other = _areas(corners, corners)
    nested = (shared > _NESTED * own.minimum(other)) & (classes[:, None] == classes)
    return nested.triu(1).any(0).numpy()


def overlaps(these: Tensor, those: Tensor) -> Tensor:
    """Intersection over union, for each pair."""
    shared, own, other = _areas(these, those)
    return shared / (own + other - shared)


def _areas(these: Tensor, those: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """For each pair: of the intersection, and of either box."""
    a, b = these[:, None], those[None]
    shared = (a[..., 2:].minimum(b[..., 2:]) - a[..., :2].maximum(b[..., :2])).clamp(min=0).prod(-1)
    return shared, (a[..., 2:] - a[..., :2]).prod(-1), (b[..., 2:] - b[..., :2]).prod(-1)


def _cells(height: int, width: int) -> Tensor:
    """(height, width, 2): the x and y of each cell's middle."""
    across, down = ((torch.arange(side) + 0.5) / side for side in (width, height))
    return torch.stack(torch.meshgrid(across, down, indexing="xy"), 2)


def _targets(objects: Objects, cells: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """For each cell: the nearest object's class, a bell round its centre, its share of the bell, its box."""
    points, step = cells.flatten(0, 1), 1 / len(cells)
    if not len(objects.classes):
        nothing = torch.zeros(len(points))
        return nothing.long(), nothing, nothing, torch.zeros(len(points), 4)
    corners = torch.from_numpy(objects.corners)
    centres, sizes = (corners[:, :2] + corners[:, 2:]) / 2, (corners[:, 2:] - corners[:, :2]).clamp_min(1e-3)
    offsets = centres - points[:, None]
    heat, nearest = (-(offsets / (sizes / 6).clamp_min(step)).square().sum(2) / 2).exp().max(1)
    heat *= heat > 0.05
    share = heat / torch.zeros(len(sizes)).index_add_(0, nearest, heat)[nearest].clamp_min(1e-6)
    moves = 2 * offsets[torch.arange(len(points)), nearest] / sizes[nearest]
    boxes = torch.cat([moves, sizes[nearest].log() + _LOG_SCALE], 1)
    return torch.from_numpy(objects.classes)[nearest], heat, share, boxes
