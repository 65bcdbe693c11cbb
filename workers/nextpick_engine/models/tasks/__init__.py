"""What differs between tasks: how uncertain the model is about an item."""

from collections.abc import Callable, Mapping

from nextpick_engine.models.tasks import parts, whole_items
from nextpick_engine.models.tasks.base import Items, Predictions

PREDICTORS: Mapping[str, Callable[[Items], Predictions]] = {
    "classification": whole_items.classification,
    "multilabel": whole_items.multilabel,
    "regression": whole_items.regression,
    "detection": parts.detection,
    "tokens": parts.tokens,
    "segmentation": parts.segmentation,
}
"""Each raises `MissingInput` where the pool allows no predictions."""
