"""Strategies that score each item by itself."""

from nextpick_engine.catalog.base import Strategy

SURVEY = "Settles, Active Learning Literature Survey (2009)"

STRATEGIES = (
    Strategy(
        name="random",
        summary="Items in random order: the baseline.",
        source="No source",
        module="scores",
        function="random",
    ),
    Strategy(
        name="margin",
        summary="Items whose two most probable classes are closest.",
        source=SURVEY,
        needs=("probabilities",),
        module="scores",
        function="margin",
    ),
    Strategy(
        name="entropy",
        summary="Items whose class probabilities have the highest entropy.",
        source=SURVEY,
        needs=("probabilities",),
        module="scores",
        function="entropy",
    ),
    Strategy(
        name="least-confidence",
        summary="Items whose most probable class is least probable.",
        source=SURVEY,
        needs=("probabilities",),
        module="scores",
        function="least_confidence",
    ),
    Strategy(
        name="score",
        summary="Items with the highest score of the caller's own.",
        source="The caller",
        needs=("scores",),
        module="scores",
        function="score",
    ),
)
