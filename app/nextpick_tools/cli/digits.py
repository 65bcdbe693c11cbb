"""The demo's data: the UCI handwritten digits (Alpaydin and Kaynak) that come with scikit-learn."""

import io
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split

from nextpick.images import inline_image

_ZOOM = 16


@dataclass(frozen=True)
class Digits:
    pixels: NDArray[np.float64]
    """From 0 for paper to 1 for ink, 64 to a digit."""
    classes: NDArray[np.int64]
    rows: dict[str, int]
    """The pool, by id."""
    test: NDArray[np.int64]

    def labels(self, ids: Sequence[str]) -> dict[str, int]:
        return {item: int(self.classes[self.rows[item]]) for item in ids}

    def accuracy(self, ids: Sequence[str]) -> float:
        """On the test set, of a logistic regression trained on these items."""
        rows = [self.rows[item] for item in ids]
        model = LogisticRegression(C=10, max_iter=1000).fit(self.pixels[rows], self.classes[rows])
        return float(model.score(self.pixels[self.test], self.classes[self.test]))


def load(seed: int) -> Digits:
    pixels, classes = load_digits(return_X_y=True)
    pool, test = train_test_split(
        np.arange(len(classes)), test_size=0.25, stratify=classes, random_state=seed
    )
    return Digits(pixels / 16, classes, {f"digit-{row}": row for row in sorted(pool.tolist())}, test)


def image_uri(pixels: NDArray[np.float64]) -> str:
    grey = (255 - 255 * pixels.reshape(8, 8)).astype(np.uint8).repeat(_ZOOM, 0).repeat(_ZOOM, 1)
    Image.fromarray(grey).save(png := io.BytesIO(), "PNG")
    return inline_image(png.getvalue())
