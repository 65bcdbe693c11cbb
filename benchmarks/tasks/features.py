"""Frozen pretrained features, computed once and kept in a cache folder."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn.functional import interpolate, normalize

from nextpick_engine.pool import Floats

Arrays = dict[str, NDArray[Any]]

IMAGE_MODEL = "microsoft/resnet-50"
TEXT_MODEL = "sentence-transformers/all-MiniLM-L6-v2"
STAGE_WIDTHS = (16, 32, 48)
"""Principal components kept of each of the image model's first three stages."""


def cached(path: Path, compute: Callable[[], Arrays]) -> Arrays:
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        np.savez(path, allow_pickle=False, **compute())
    with np.load(path) as stored:
        return dict(stored)


@torch.inference_mode()
def cell_features(images: NDArray[np.uint8], grid: tuple[int, int]) -> NDArray[np.float16]:
    """(images, *grid, 96): three stages, each reduced by a PCA that sees no label, then resampled."""
    from transformers import ResNetModel

    model = ResNetModel.from_pretrained(IMAGE_MODEL).eval()
    mean, deviation = torch.tensor([0.485, 0.456, 0.406]), torch.tensor([0.229, 0.224, 0.225])

    def stages(batch: NDArray[np.uint8]) -> list[torch.Tensor]:
        maps = [model.embedder(((torch.from_numpy(batch) / 255 - mean) / deviation).permute(0, 3, 1, 2))]
        for stage in model.encoder.stages[: len(STAGE_WIDTHS)]:
            maps.append(stage(maps[-1]))
        return [stage_map.permute(0, 2, 3, 1) for stage_map in maps[1:]]

    reductions = []
    for stage_map, width in zip(stages(images[:: len(images) // 20]), STAGE_WIDTHS, strict=True):
        cells = stage_map.flatten(0, 2)
        variances, axes = torch.linalg.eigh(cells.T.cov())
        reductions.append((cells.mean(0), axes[:, -width:] / variances[-width:].mean().sqrt()))

    features = np.empty((len(images), *grid, sum(STAGE_WIDTHS)), np.float16)
    for start in range(0, len(images), 4):
        reduced = [
            interpolate(
                ((stage_map - centre) @ axes).permute(0, 3, 1, 2), grid, mode="bilinear", antialias=True
            )
            for stage_map, (centre, axes) in zip(stages(images[start : start + 4]), reductions, strict=True)
        ]
        features[start : start + 4] = torch.cat(reduced, 1).permute(0, 2, 3, 1).numpy()
    return features


@torch.inference_mode()
def text_features(sentences: Sequence[Sequence[str]]) -> tuple[Floats, Floats]:
    """A unit vector for each sentence, and for each word, in order, the mean state of its pieces."""
    from transformers import AutoModel, AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(TEXT_MODEL)
    model = AutoModel.from_pretrained(TEXT_MODEL).eval()
    starts = np.cumsum([0, *map(len, sentences)])
    of_sentences = torch.zeros(len(sentences), model.config.hidden_size)
    of_words = torch.zeros(starts[-1], model.config.hidden_size)

    by_length = np.argsort([len(tokenizer.tokenize(" ".join(words))) for words in sentences])
    for rows in np.array_split(by_length, len(sentences) // 32):
        batch = tokenizer(
            [sentences[row] for row in rows], is_split_into_words=True, padding=True, return_tensors="pt"
        )
        for place, (row, states) in enumerate(zip(rows, model(**batch).last_hidden_state, strict=True)):
            of_sentences[row] = states[batch["attention_mask"][place] == 1].mean(0)
            words = torch.tensor([-1 if word is None else word for word in batch.word_ids(place)])
            pieces = (words == torch.arange(len(sentences[row]))[:, None]).float()
            of_words[starts[row] : starts[row + 1]] = normalize(pieces, p=1) @ states
    return normalize(of_sentences).numpy(), of_words.numpy()
