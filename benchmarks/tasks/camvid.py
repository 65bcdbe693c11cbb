"""Segmentation: every image gains 2.2% of its pixels a round, and a per-cell classifier learns from them."""

from collections.abc import Iterator

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, interpolate

from benchmarks.tasks import datasets
from benchmarks.tasks.experiment import Choose, Experiment, chooser, plain, train
from benchmarks.tasks.features import Arrays
from nextpick_engine.pool import Pool, Rectangle
from nextpick_engine.ranking import Pick

CLASSES = 11
SHARE = 0.022
ROUNDS = 5


def curve(arrays: Arrays, choose: Choose, seed: int) -> Iterator[tuple[float, float]]:
    images = int(arrays["train"])
    cells = torch.from_numpy(arrays["cells"]).float()
    height, width = datasets.CAMVID_GRID
    truth = _class_shares(arrays["masks"][:images])
    known = torch.zeros(images, height, width, dtype=torch.bool)
    taken: dict[int, list[Rectangle]] = {row: [] for row in range(images)}
    rows = np.arange(images)

    picks = _random_regions(images, seed)
    for done in range(1, ROUNDS + 1):
        for pick in picks:
            taken[pick.row] += pick.regions
            for x, y, w, h in pick.regions:
                top, left = round(y * height), round(x * width)
                known[pick.row, top : top + round(h * height), left : left + round(w * width)] = True
        network = _fit(cells[:images][known], truth[known], seed)
        spent = known.float().mean().item()
        yield 100 * spent, _mean_iou(network(cells[images:]), arrays["masks"][images:])
        if done < ROUNDS:
            hidden = network[0](cells[:images]).relu_()
            pool = Pool(
                candidates=rows,
                labelled=rows,
                task="segmentation",
                class_count=CLASSES,
                cell_probabilities=network[2](hidden).softmax(-1).numpy(),
                cell_embeddings=hidden.numpy(),
                taken_regions=taken,
            )
            # Whole windows leave a little of each round's share unspent; it carries over.
            picks = choose(pool, images, share=SHARE * (done + 1) - spent)


def _random_regions(images: int, seed: int) -> list[Pick]:
    uniform = np.full((images, *datasets.CAMVID_GRID, CLASSES), 1 / CLASSES, np.float32)
    pool = Pool(np.arange(images), task="segmentation", class_count=CLASSES, cell_probabilities=uniform)
    return chooser("ri-random", {}, seed)(pool, images, share=SHARE)


def _class_shares(masks: NDArray[np.uint8]) -> Tensor:
    """The share of each cell's pixels in each class. Void pixels cost as much as others and teach nothing."""
    height, width = datasets.CAMVID_GRID
    pixels = masks.reshape(len(masks), height, -1, width, masks.shape[2] // width)
    by_cell = torch.from_numpy(pixels).permute(0, 1, 3, 2, 4).flatten(3).long()
    counts = torch.zeros(len(masks), height, width, CLASSES + 1)
    counts.scatter_add_(3, by_cell, torch.ones(1).expand(by_cell.shape))
    return counts[..., :CLASSES] / by_cell.shape[3]


def _fit(inputs: Tensor, targets: Tensor, seed: int) -> nn.Sequential:
    return train(
        inputs,
        CLASSES,
        lambda logits, rows: cross_entropy(logits, targets[rows]),
        seed,
        steps=1000,
        batch=1024,
    )


def _mean_iou(logits: Tensor, masks: NDArray[np.uint8]) -> float:
    """Over the pixels of the test images that are not void."""
    predicted = interpolate(logits.permute(0, 3, 1, 2), masks.shape[1:], mode="bilinear").max(1).indices
    pairs = masks.astype(np.int64) * CLASSES + predicted.numpy()
    confusion = np.bincount(pairs.ravel(), minlength=CLASSES**2)[: CLASSES**2].reshape(CLASSES, CLASSES)
    hits = confusion.diagonal()
    return float(100 * np.mean(hits / (confusion.sum(0) + confusion.sum(1) - hits)))


EXPERIMENT = Experiment(
    datasets.camvid,
    curve,
    metric="mIoU",
    cost="% of pixels",
    seeds=3,
    rows=plain("ri-random", "auto", "ri-mala", "ri-pu", "ri-badge", "ri-probcover")
    | {"ri-mala, alpha=0.5": ("ri-mala", {"alpha": 0.5})},
)
