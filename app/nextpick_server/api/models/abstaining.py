"""Keeps an error rate by abstaining, and adds the items that got no answer to the pool."""

from collections.abc import Sequence
from pathlib import Path

from nextpick.formats.batch import FormatError
from nextpick.formats.limits import Limits
from nextpick.formats.records import batch_from_records
from nextpick.schemas.models import PredictIn, Predictions, PredictItem
from nextpick.schemas.snapshots import SnapshotQuery
from nextpick_server.api.snapshots import service as snapshots
from nextpick_server.core.db import Database
from nextpick_server.core.errors import Conflict, Invalid, Refusal
from nextpick_server.store import items as item_store
from nextpick_server.store.models import StoredModel


def check(model: StoredModel, body: PredictIn) -> None:
    if body.max_error is None:
        if body.collect:
            raise Invalid("invalid_request", "`collect` needs `max_error`.", field="collect")
    elif model.card["task"] == "regression":
        detail = "A regression model has no confidence, so it cannot abstain."
        raise Invalid("invalid_request", detail, field="max_error")
    elif not model.card.get("thresholds"):
        detail = (
            f"An error rate is measured on the holdout, and model {model.version} has not been. "
            "Once the pool's holdout has 20 labels, train a model or read the report."
        )
        raise Conflict("no_holdout", detail, field="max_error")


def abstain(answer: Predictions, model: StoredModel, max_error: float) -> None:
    cuts = model.card["thresholds"]
    least = next((cut["min_confidence"] for cut in cuts if cut["max_error"] <= max_error), None)
    answer.min_confidence = least
    if least is None:
        answer.warnings.append(
            f"The model abstains on every item, since the lowest error rate that its holdout can show is "
            f"{cuts[-1]['max_error']:.1%}. More labels lower that."
        )
    for one in answer.data:
        if least is None or (one.confidence or 0) < least:
            one.label = None


def unsure(body: PredictIn, answer: Predictions) -> list[PredictItem]:
    return [item for item, one in zip(body.items, answer.data, strict=True) if one.label is None]


def collect(
    db: Database, pool_id: int, items: Sequence[PredictItem], key_name: str | None, scratch: Path
) -> int:
    """Gives how many were added. An item that the pool has, or had, stays as it is."""
    by_id = {item.id: item for item in items}
    with db.read() as conn:
        known = item_store.find_keys(conn, pool_id, by_id).keys() | item_store.erased_among(
            conn, pool_id, by_id
        )
    if not (
        records := [item.model_dump(exclude_none=True) for item in by_id.values() if item.id not in known]
    ):
        return 0
    order = snapshots.Submission(pool_id, SnapshotQuery(check_unlabelled=True), key_name, scratch)
    return snapshots.apply(db, order, iter([batch_from_records(records, Limits())])).added


def not_collected(error: Exception) -> str:
    """The caller needs the answers all the same."""
    cause = error if isinstance(error, Refusal | FormatError) else "The database takes no writes at present."
    return f"The items that the model abstained on did not join the pool. {cause}"
