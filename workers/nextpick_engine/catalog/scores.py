"""Strategies that score each item by itself."""

from functools import partial

from nextpick_engine.catalog.base import Strategy

SURVEY = "Settles, Active Learning Literature Survey (2009)"
_by_uncertainty = partial(Strategy, source=SURVEY, needs=("probabilities",))

STRATEGIES = (
    Strategy(
        name="random",
        summary="Items in random order: the baseline.",
        source="No source",
        function="scores:random",
    ),
    _by_uncertainty(
        name="margin",
        summary="Items whose two most probable classes are closest.",
        function="scores:margin",
    ),
    _by_uncertainty(
        name="entropy",
        summary="Items whose class probabilities have the highest entropy.",
        function="scores:entropy",
    ),
    _by_uncertainty(
        name="least-confidence",
        summary="Items whose most probable class is least probable.",
        function="scores:least_confidence",
    ),
    Strategy(
        name="score",
        summary="Items with the highest score of the caller's own.",
        source="The caller",
        needs=("scores",),
        function="scores:score",
    ),
)
