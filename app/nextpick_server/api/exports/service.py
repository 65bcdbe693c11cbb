"""Reads an export page by page, each in a transaction of its own, so that a slow download blocks nothing."""

from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa
from sqlalchemy import Connection

from nextpick_server.api.exports.predictions import Predictions
from nextpick_server.api.exports.writers import PREDICTION, PROVENANCE, Page
from nextpick_server.core.db import Database
from nextpick_server.core.errors import Conflict
from nextpick_server.core.sql import among
from nextpick_server.core.tables import item_states, items, label_events
from nextpick_server.store import item_states as states
from nextpick_server.store import items as item_store
from nextpick_server.store import label_history, machine_labels, picks
from nextpick_server.store import pools as pool_store
from nextpick_server.store.machine_labels import AuditRecord
from nextpick_server.store.pools import PoolRecord
from nextpick_server.work import views

PAGE_ITEMS = 1000


def unpack(conn: Connection, pool: PoolRecord, output: Any) -> Predictions | None:
    if refusal := views.obstacle(conn, pool, needs_classes=True):
        raise refusal
    return output and Predictions(conn, output)


def require(view: "views.View[Predictions]") -> Predictions:
    if view.result is not None:
        return view.result
    if view.error is not None:
        raise Conflict("no_results", f"There are no predictions. {view.error}")
    raise Conflict("computing", "The predictions are still being computed.", retry_after=2)


def pages(
    db: Database, start: PoolRecord, predictions: Predictions | None, *, holdout: bool, machine: bool = False
) -> Iterator[Page]:
    with db.read() as conn:
        audit = machine_labels.certified(conn, start) if machine else None
    everything = predictions is not None or audit is not None
    table = items if everything else item_states
    keys_after = sa.select(table.c.key).where(table.c.key < start.first_key + start.row_count)
    if not everything:
        keys_after = keys_after.where(item_states.c.votes > 0)
    last = start.first_key - 1
    while True:
        with db.read() as conn:
            query = keys_after.where(table.c.key > last).order_by(table.c.key).limit(PAGE_ITEMS)
            keys = list(conn.execute(query).scalars())
            runs = item_store.runs(
                conn, _unchanged(conn, start).version, keys, ("data", "metadata", "labels")
            )
        if not keys:
            return
        for run in runs:
            with db.read() as conn:
                pool = _unchanged(conn, start)
                by_machine = _by_machine(conn, pool, audit, run) if machine else None
                page = _page(conn, pool, run, predictions, holdout, by_machine)
            yield page
        last = keys[-1]


def _unchanged(conn: Connection, start: PoolRecord) -> PoolRecord:
    pool = pool_store.get(conn, start.id)
    if views.names_changed(pool, start.class_epoch, start.settings_version):
        raise Conflict("classes_changed", "The classes changed during the export.")
    return pool


def _by_machine(
    conn: Connection, pool: PoolRecord, audit: AuditRecord | None, keys: list[int]
) -> dict[int, str]:
    if audit is None:
        return {}
    if (now := machine_labels.current(conn, pool)) is None or now.number != audit.number:
        raise Conflict("machine_labels_changed", "The machine labels were withdrawn during the export.")
    return machine_labels.of(conn, pool, audit, keys)


def _page(
    conn: Connection,
    pool: PoolRecord,
    keys: list[int],
    predictions: Predictions | None,
    holdout: bool,
    by_machine: dict[int, str] | None,
) -> Page:
    ids, known = item_store.find_ids(conn, keys), states.load(conn, keys)
    data, metadata = (item_store.facts(conn, field, pool.version, keys) for field in ("data", "metadata"))
    votes = label_history.votes(conn, among(conn, label_events.c.key, known), label_history.STANDING)
    held_out, absent = picks.held_out(conn, keys), item_store.absent_keys(conn, pool.version, keys)
    page = []
    for key in keys:
        state = known.get(key, states.UNTOUCHED)
        if key not in ids or (key in held_out and not holdout) or (key in absent and not state.votes):
            continue
        machine_label = (by_machine or {}).get(key)
        if not state.votes and machine_label is None and predictions is None:
            continue
        origin = state.origin or {} if state.votes else {}
        voters = dict.fromkeys(vote.annotator for vote in votes.get(key, ()) if vote.annotator)
        row = {
            "id": ids[key],
            "label": state.label,
            "data": data.get(key),
            # An export that was uploaded again has left its columns here, and they would clash the next time.
            "metadata": {
                k: v for k, v in metadata.get(key, {}).items() if k not in PROVENANCE and k not in PREDICTION
            },
            "annotator": "; ".join(voters) or None,
            "votes": state.votes,
            "labelled_at": state.labelled_at
            and f"{datetime.fromtimestamp(state.labelled_at, UTC):%Y-%m-%dT%H:%M:%SZ}",
            "round": origin.get("round"),
            "picked_by": "holdout" if key in held_out else origin.get("arm"),
            "strategy": origin.get("strategy") if origin.get("arm") == "active" else None,
        }
        if by_machine is not None:
            row["source"] = "person" if state.votes else None
            if not state.votes and machine_label is not None:
                row |= {"label": machine_label, "source": "machine"}
            if "source" in row["metadata"]:
                row["metadata"]["item_source"] = row["metadata"].pop("source")
        if predictions is not None:
            withheld = state.votes or machine_label is not None or key in held_out
            row["prediction"], row["confidence"] = (
                (None, None) if withheld else predictions.of(key - pool.first_key)
            )
        page.append(row)
    return page
