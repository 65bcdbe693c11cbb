"""How well spans match the labels."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from nextpick.embedders.spans import Span


def tally(
    found: Sequence[Sequence[Span]], labels: Sequence[Sequence[Span]], classes: Sequence[str]
) -> NDArray[np.int64]:
    """(texts, classes, 3): the spans that match exactly, those found, and those labelled."""
    counts, index = np.zeros((len(labels), len(classes), 3), np.int64), {n: i for i, n in enumerate(classes)}
    for row, pair in enumerate(zip(found, labels, strict=True)):
        ours, theirs = ({(span["start"], span["end"], span["label"]) for span in spans} for spans in pair)
        for column, spans in enumerate((ours & theirs, ours, theirs)):
            for *_, name in spans:
                counts[row, index[name], column] += 1
    return counts


def f1(counts: NDArray[np.int64]) -> NDArray[np.float64]:
    """Of sums from `tally`, along the last axis."""
    scores: NDArray[np.float64] = 2 * counts[..., 0] / np.maximum(counts[..., 1] + counts[..., 2], 1)
    return scores
