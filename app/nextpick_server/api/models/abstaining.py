"""Keeps an error rate by abstaining, and adds the items that got no answer to the pool."""

import json
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from nextpick.formats.batch import Batch, FormatError
from nextpick.formats.for_pool import read_for_pool
from nextpick.formats.layout import folded
from nextpick.formats.limits import Limits
from nextpick.formats.options import ReadOptions
from nextpick.formats.records import batch_from_records
from nextpick.schemas.columns import ColumnUse
from nextpick.schemas.models import PredictIn, Predictions, PredictItem
from nextpick.schemas.snapshots import SnapshotQuery
from nextpick_server.api.snapshots import service as snapshots
from nextpick_server.core.db import Database
from nextpick_server.core.errors import Conflict, Invalid, Refusal
from nextpick_server.store import items as item_store
from nextpick_server.store import pool_columns
from nextpick_server.store.models import StoredModel
from nextpick_server.tasks import TASKS


def check(model: StoredModel, body: PredictIn) -> None:
    if body.max_error is None:
        if body.collect:
            raise Invalid("invalid_request", "`collect` needs `max_error`.", field="collect")
    elif not TASKS[model.card["task"]].has_classes:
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


def collect(
    db: Database, pool_id: int, items: Sequence[PredictItem], key_name: str | None, scratch: Path
) -> int:
    """Gives how many were added. An item that the pool has, or had, stays as it is."""
    by_id = {item.id: item for item in items}
    with db.read() as conn:
        known = {*item_store.find_keys(conn, pool_id, by_id), *item_store.erased_among(conn, pool_id, by_id)}
        columns = pool_columns.stored(conn, pool_id)
    new = [item for item in by_id.values() if item.id not in known]
    rows = [item for item in new if columns and item.embedding is None]
    others = [item.model_dump(exclude_none=True) for item in new if not columns or item.embedding is not None]
    submission = snapshots.Submission(pool_id, SnapshotQuery(check_unlabelled=True), key_name, scratch)
    added = 0
    if rows:
        with tempfile.TemporaryDirectory(dir=scratch) as folder:
            added += snapshots.apply(db, submission, _as_uploaded(rows, columns, Path(folder))).added
    if others:
        added += snapshots.apply(db, submission, iter([batch_from_records(others, Limits())])).added
    return added


def _as_uploaded(items: Sequence[PredictItem], columns: Sequence[ColumnUse], folder: Path) -> Iterator[Batch]:
    """Read as rows of a file, so that the pool's columns decide what is embedded, shown and only kept."""
    path = folder / "rows.jsonl"
    path.write_text("".join(json.dumps(_row(item, columns)) + "\n" for item in items))
    return read_for_pool(path, "jsonl", ReadOptions(), columns)


def _row(item: PredictItem, columns: Sequence[ColumnUse]) -> dict[str, Any]:
    """Only the pool's own columns, so that a prediction adds none. It gives no label either."""
    given = (
        (item.metadata or {})
        | (item.data or {})
        | item.model_dump(include={"text", "image"}, exclude_none=True)
    )
    cells = {folded(name): cell for name, cell in given.items()}
    row = {one.name: cells.get(folded(one.name)) for one in columns if one.use not in ("id", "label")}
    for field in ("text", "image"):
        parts = [one.name for one in columns if one.use == field]
        if parts and cells.get(field) and not any(row[name] for name in parts):
            row[parts[0]] = cells[field]
    return row | {next((one.name for one in columns if one.use == "id"), "id"): item.id}


def not_collected(error: Exception) -> str:
    """The caller needs the answers all the same."""
    cause = error if isinstance(error, Refusal | FormatError) else "The database takes no writes at present."
    return f"The items that the model abstained on did not join the pool. {cause}"
