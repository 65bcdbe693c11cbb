"""A tag for each token of a text."""

from torch import Tensor

from nextpick_engine.errors import MissingInput
from nextpick_engine.models.tasks import parts
from nextpick_engine.models.tasks.base import Items, Measure, Predictions
from nextpick_engine.models.tasks.whole_items import uncertainty
from nextpick_engine.pool import Rows


def token_uncertainty(probabilities: Tensor, measure: Measure) -> Tensor:
    """`least-confidence` is −ln p₁, whose mean is the length-normalised log probability of the best tags."""
    if measure == "least-confidence":
        return probabilities.amax(1).clamp(1e-30, 1).log().abs()
    return uncertainty(probabilities, measure)


def predict(items: Items) -> Predictions:
    tokens = parts.present(items.pool.token_probabilities)
    if tokens is None:
        raise MissingInput("There are no token probabilities")
    how = items.aggregate or "mean"

    def of_texts(rows: Rows, measure: Measure) -> Tensor:
        return parts.combined(items, rows, how, lambda p: token_uncertainty(p, measure), tokens)

    return Predictions("caller", of_texts, parts.mean_reader(items, tokens))
