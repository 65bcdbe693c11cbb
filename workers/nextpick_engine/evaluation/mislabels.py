"""Labels that a model which never saw them is sure to be wrong."""

import numpy as np

from nextpick_engine.pool import Floats, Mask, Rows

FEWEST_OF_A_CLASS = 5
"""With fewer labels of its class, a model's doubt of a label says more about the model."""
LEAST_MARGIN = 0.5
MOST_FOUND = 10_000


def can_be_judged(labels: Rows) -> Mask:
    return np.bincount(labels)[labels] >= FEWEST_OF_A_CLASS


def likely_mislabels(rows: Rows, out_of_fold: Floats, answers: Rows) -> list[tuple[int, int, float]]:
    """Rows with the model's class and confidence, by how far that lies above the label's probability."""
    labels, confidence = answers[rows], out_of_fold.max(axis=1).astype(np.float64)
    margin = np.where(can_be_judged(labels), confidence - out_of_fold[np.arange(len(rows)), labels], 0)
    order = np.argsort(-margin, kind="stable")[: min(MOST_FOUND, int((margin >= LEAST_MARGIN).sum()))]
    columns = rows[order], out_of_fold[order].argmax(axis=1), confidence[order].round(4)
    return list(zip(*(column.tolist() for column in columns), strict=True))
