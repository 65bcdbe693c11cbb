"""Detection: a detector that finds the centres of cells in blood smears, and their sizes."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import conv2d, cross_entropy, max_pool2d, unfold

from benchmarks.tasks import datasets
from benchmarks.tasks.experiment import Choose, Experiment, first_labels, plain, train, unlabelled, with_picks
from benchmarks.tasks.features import Arrays
from nextpick_engine.pool import Pool, Ragged

CLASSES = len(datasets.BCCD_CLASSES)
BATCH = 4
ROUNDS = 6
MOST_BOXES = 50
REPORTED = 0.3
"""The confidence from which a box is sent to the engine. mAP is measured on all of them."""


@dataclass(frozen=True)
class Boxes:
    """`MOST_BOXES` for each image, the most confident first; places left over have probability zero."""

    corners: Tensor
    probabilities: Tensor
    embeddings: Tensor


def curve(arrays: Arrays, choose: Choose, seed: int) -> Iterator[tuple[float, float]]:
    images = int(arrays["train"])
    cells = torch.from_numpy(arrays["cells"]).float().permute(0, 3, 1, 2)
    boxes = torch.from_numpy(arrays["boxes"])
    truth = [boxes[boxes[:, 0] == row, 1:] for row in range(len(cells))]

    labelled = first_labels(images, BATCH, seed)
    for done in range(1, ROUNDS + 1):
        losses = np.full(images, np.nan, np.float32)
        network, losses[labelled] = _fit(cells[labelled], [truth[row] for row in labelled], seed)
        spent = sum(len(truth[row]) for row in labelled)
        yield spent, mean_average_precision(_detect(network, cells[images:]), truth[images:])
        if done < ROUNDS:
            found = _detect(network, cells[:images])
            reported = found.probabilities.sum(2) >= REPORTED
            counts = reported.sum(1).numpy()
            starts = counts.cumsum() - counts
            pool = Pool(
                candidates=unlabelled(images, labelled),
                labelled=labelled,
                task="detection",
                class_count=CLASSES,
                scores=losses,
                box_probabilities=Ragged(found.probabilities[reported].numpy(), starts, counts),
                box_embeddings=Ragged(found.embeddings[reported].numpy(), starts, counts),
            )
            labelled = with_picks(labelled, choose(pool, BATCH))


def _cell_centres() -> Tensor:
    height, width = datasets.BCCD_GRID
    return torch.cartesian_prod(torch.arange(height), torch.arange(width)).flip(1) + 0.5


def _targets(truth: Tensor) -> Tensor:
    """For each cell: a bell round the nearest object's centre in its class, the background, and its box."""
    centres, sizes = (truth[:, 1:3] + truth[:, 3:]) / 2, truth[:, 3:] - truth[:, 1:3]
    offsets = centres - _cell_centres()[:, None]
    heat, nearest = (-(offsets / (sizes / 6).clamp(min=0.7)).square().sum(2) / 2).exp().max(1)
    classes = torch.eye(CLASSES)[truth[nearest, 0].long()] * heat[:, None]
    offset = offsets[torch.arange(len(nearest)), nearest]
    return torch.cat([classes, 1 - heat[:, None], offset / 2, sizes[nearest].log()], 1)


def _fit(cells: Tensor, truth: list[Tensor], seed: int) -> tuple[nn.Sequential, Tensor]:
    """The detector, and its loss on each of the images, which `ll4al` learns to predict."""
    inputs = unfold(cells, 3, padding=1).transpose(1, 2).flatten(0, 1) / 3
    classes, boxes = torch.cat([_targets(objects) for objects in truth]).split([CLASSES + 1, 4], 1)
    heat = 1 - classes[:, -1]

    def loss(outputs: Tensor, rows: Tensor) -> Tensor:
        misplaced = (outputs[:, -4:] - boxes[rows]).abs().sum(1)
        return cross_entropy(outputs[:, :-4], classes[rows]) + (heat[rows] * misplaced).mean()

    network = train(inputs, CLASSES + 5, loss, seed, steps=150, chances=heat + 0.2)
    by_image = torch.arange(len(inputs)).view(len(cells), -1)
    return network, torch.stack([loss(network(inputs[rows]), rows) for rows in by_image])


def _detect(network: nn.Sequential, cells: Tensor) -> Boxes:
    first, _, last = network
    hidden = conv2d(cells, first.weight.view(-1, cells.shape[1], 3, 3) / 3, first.bias, padding=1).relu_()
    hidden = hidden.flatten(2).transpose(1, 2)
    outputs = last(hidden)
    probabilities = outputs[..., :-4].softmax(2)[..., :CLASSES]
    heat = probabilities.sum(2).view(len(cells), *datasets.BCCD_GRID)
    peaks, places = (heat * (heat == max_pool2d(heat, 3, 1, 1))).flatten(1).topk(MOST_BOXES)
    at_peaks = (torch.arange(len(cells))[:, None], places)
    centres = _cell_centres()[places] + 2 * outputs[at_peaks][..., -4:-2]
    halves = outputs[at_peaks][..., -2:].exp() / 2
    corners = torch.cat([centres - halves, centres + halves], 2)
    kept = (peaks > 0) & (_iou(corners, corners).triu(1).amax(1) < 0.5)
    return Boxes(corners, probabilities[at_peaks] * kept[..., None], hidden[at_peaks])


def _iou(these: Tensor, those: Tensor) -> Tensor:
    a, b = these[..., :, None, :], those[..., None, :, :]
    shared = (a[..., 2:].minimum(b[..., 2:]) - a[..., :2].maximum(b[..., :2])).clamp(min=0).prod(-1)
    return shared / ((a[..., 2:] - a[..., :2]).prod(-1) + (b[..., 2:] - b[..., :2]).prod(-1) - shared)


def mean_average_precision(found: Boxes, truth: list[Tensor]) -> float:
    """At an overlap of 0.5: the area under each class's interpolated precision, averaged over classes."""
    confidence, predicted = found.probabilities.max(2)
    hits = torch.zeros_like(confidence)
    for image, objects in enumerate(truth):
        overlaps = _iou(found.corners[image], objects[:, 1:]) * (predicted[image, :, None] == objects[:, 0])
        best, matched = overlaps.max(1)
        claimed = set()
        for box in confidence[image].argsort(descending=True).tolist():
            if confidence[image, box] > 0 and best[box] >= 0.5 and int(matched[box]) not in claimed:
                claimed.add(int(matched[box]))
                hits[image, box] = 1
    areas = []
    for index, objects in enumerate(torch.cat(truth)[:, 0].long().bincount()):
        ranked = hits[predicted == index][confidence[predicted == index].argsort(descending=True)]
        precision = ranked.cumsum(0) / torch.arange(1, len(ranked) + 1)
        areas.append((precision.flip(0).cummax(0).values.flip(0) * ranked).sum() / objects)
    return 100 * float(np.mean(areas))


EXPERIMENT = Experiment(
    datasets.bccd,
    curve,
    metric="mAP",
    cost="boxes",
    seeds=5,
    rows=plain("random", "auto", "dw-mala", "coreset", "vaal", "badge", "ll4al", "probcover", "entropy"),
)
