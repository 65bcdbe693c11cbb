"""A tag for each token of a text."""

from typing import TYPE_CHECKING

from torch import Tensor

from nextpick_engine.errors import MissingInput
from nextpick_engine.pool import Rows
from nextpick_engine.tasks import parts
from nextpick_engine.tasks.base import Measure, Predictions
from nextpick_engine.tasks.classification import uncertainty

if TYPE_CHECKING:
    from nextpick_engine.context import Context


def token_uncertainty(probabilities: Tensor, measure: Measure) -> Tensor:
    """`least-confidence` is −ln p₁, whose mean is the length-normalised log probability of the best tags."""
    if measure == "least-confidence":
        return probabilities.amax(1).clamp(1e-30, 1).log().abs()
    return uncertainty(probabilities, measure)


def predict(context: "Context") -> Predictions:
    tokens = parts.present(context.pool.token_probabilities)
    if tokens is None:
        raise MissingInput("There are no token probabilities")
    how = context.params.aggregate or "mean"

    def of_texts(rows: Rows, measure: Measure) -> Tensor:
        return parts.combined(context, rows, how, lambda p: token_uncertainty(p, measure), tokens)

    return Predictions("caller", of_texts, parts.mean_reader(context, tokens))
