"""Each task's way to predictions. One raises `MissingInput` where the pool allows none."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING

from nextpick_engine.tasks import classification
from nextpick_engine.tasks.base import Predictions

if TYPE_CHECKING:
    from nextpick_engine.context import Context

PREDICTORS: Mapping[str, Callable[["Context"], Predictions]] = {"classification": classification.predict}
