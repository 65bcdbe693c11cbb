"""How sure a model must be for its answers to keep an error rate."""

import numpy as np
from scipy import special

from nextpick_engine.pool import Mask, Numbers

CUTS = 20
CONFIDENCE = 0.975
"""Of each cut's one-sided bound. It is above 95%, because the lowest of several cuts is chosen."""


def thresholds(confidences: Numbers, correct: Mask, weights: Numbers) -> list[dict[str, float]]:
    """From the lowest confidence up, each with a smaller bound on the error of the answers that reach it.

    The items are a weighted random sample that the model has not seen. The bound is Clopper and Pearson's,
    at Kish's effective size.
    """
    # Rounded down, so that an item whose confidence is a cut is answered by any runtime.
    cuts = np.floor(np.quantile(confidences, np.arange(CUTS) / CUTS, method="lower") * 1e5 - 0.5) / 1e5
    found: list[dict[str, float]] = []
    for cut in np.unique(cuts.clip(0)).tolist():
        own = weights * (confidences >= cut)
        size = own.sum() ** 2 / (own**2).sum()
        wrong = size * own[~correct].sum() / own.sum()
        bound = float(special.betaincinv(wrong + 1, max(size - wrong, 1e-9), CONFIDENCE))
        if not found or bound < found[-1]["max_error"]:
            found.append({"min_confidence": cut, "max_error": bound, "answered": own.sum() / weights.sum()})
    return found
