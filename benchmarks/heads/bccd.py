"""The box head's mAP on BCCD's test images, by the boxes drawn."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from torch.nn.utils.rnn import pad_sequence

from benchmarks.tasks.bccd import BATCH, CLASSES, Boxes, mean_average_precision
from benchmarks.tasks.datasets import BCCD_GRID, bccd_images
from benchmarks.tasks.experiment import chooser, first_labels, unlabelled, with_picks
from benchmarks.tasks.features import Arrays
from nextpick.embedders import files
from nextpick.images import decode_image, inline_image
from nextpick_engine.pool import Pool
from nextpick_server.core.settings import DEFAULT_EMBEDDERS
from nextpick_worker.jobs.heads.boxes import ROUND_IMAGES
from nextpick_worker.jobs.heads.ranking import ragged
from nextpick_worker.models.embedders.local import embed_items
from nextpick_worker.models.heads import box_head, loading

ROWS = ("coverage", "head")
"""`coverage` is `auto` on whole images, and `head` is `auto` on the head's boxes."""
SPENT = [100, 150, 200, 250, 300]


def load(data: Path) -> Arrays:
    contents, boxes, train = bccd_images(data)
    model = DEFAULT_EMBEDDERS["image"]
    encoder = loading.patch_encoder(files.locate(model, None, False), False)
    return {
        "grids": np.stack(list(encoder.read(map(decode_image, contents), "cpu"))),
        "embeddings": embed_items([{"image": inline_image(one)} for one in contents[:train]], model).vectors,
        "boxes": boxes / np.array([1, 1, *BCCD_GRID[::-1] * 2], np.float32),
    }


def curve(arrays: Arrays, row: str, seed: int) -> Arrays:
    grids, boxes, size = arrays["grids"], arrays["boxes"], len(arrays["embeddings"])
    truth = [boxes[boxes[:, 0] == image, 1:] for image in range(len(grids))]
    objects = [box_head.Objects(own[:, 1:], own[:, 0].astype(np.int64)) for own in truth]
    rng, choose = np.random.default_rng([seed, 1]), chooser("auto", {}, seed)
    labelled, is_read = first_labels(size, BATCH, seed), np.zeros(size, bool)
    spent, scores = list[int](), []
    while True:
        network = box_head.train(list(grids[labelled]), [objects[at] for at in labelled], CLASSES, seed)
        found = box_head.detect(network, list(grids[size:]))
        padded = (
            pad_sequence([torch.from_numpy(getattr(one, name)) for one in found], batch_first=True)
            for name in ("corners", "probabilities", "embeddings")
        )
        spent.append(sum(len(truth[at]) for at in labelled))
        scores.append(mean_average_precision(Boxes(*padded), list(map(torch.from_numpy, truth[size:]))))
        if spent[-1] >= SPENT[-1]:
            return {"spent": np.array(spent), "scores": np.array(scores)}
        rows = unlabelled(size, labelled)
        pool = Pool(rows, labelled, task="detection", class_count=CLASSES, embeddings=arrays["embeddings"])
        if row == "head":
            is_read[[*labelled, *rng.permutation(rows[~is_read[rows]])[:ROUND_IMAGES]]] = True
            seen = {at: box_head.detect(network, [grids[at]])[0] for at in np.flatnonzero(is_read).tolist()}
            pool = replace(
                pool,
                candidates=rows[is_read[rows]],
                box_probabilities=ragged({at: one.probabilities for at, one in seen.items()}, size),
                box_embeddings=ragged({at: np.asarray(one.embeddings) for at, one in seen.items()}, size),
            )
        labelled = with_picks(labelled, choose(pool, BATCH))
