"""Shows the report, and counts the labels of each class."""

import json
from collections import Counter
from typing import Any

import sqlalchemy as sa
from sqlalchemy import Connection

from nextpick.schemas.reports import ClassCount, Report
from nextpick_server.core.errors import Conflict
from nextpick_server.core.sql import exists
from nextpick_server.core.tables import item_states, suggestions
from nextpick_server.store import embedding_runs as run_store
from nextpick_server.store import layers, models
from nextpick_server.store.pools import PoolRecord
from nextpick_server.work import live_model, views


def _obstacle(conn: Connection, pool: PoolRecord) -> Conflict | None:
    if pool.task.label == "spans" and not run_store.is_running(conn, pool):
        layer = layers.embedding(conn, pool)
        if layer is None or not (layer.is_of_texts or pool.settings.pretrained_model):
            return Conflict("unsupported_task", "For spans, this needs texts that the service has embedded.")
    refusal = views.cannot_train(conn, pool)
    if refusal is None or refusal.code != "no_embeddings":
        return refusal
    # Suggestions or the caller's probabilities can be reported on without any vectors.
    is_suggested = exists(conn, pool.owns(suggestions.c.key))
    if is_suggested or "probabilities" in layers.current(conn, pool.id, pool.version):
        return None
    detail = "This needs embeddings, suggestions or probabilities, and the pool has none yet."
    return Conflict(refusal.code, detail)


KIND = views.Kind("report", _obstacle)


def present(conn: Connection, pool: PoolRecord, output: Any) -> Report | None:
    if (refusal := KIND.obstacle(conn, pool)) and refusal.code == "unsupported_task":
        raise refusal
    if output is None:
        return None
    report = Report.model_validate(output)
    if report.stopping.advice == "stop" and _more_may_be_due(conn, pool):
        report.stopping.advice, report.stopping.code = "too_early", "work_due"
        report.stopping.reason = "The pool has changed, and more labels may be due."
    live, newest = models.live(conn, pool), models.newest(conn, pool)
    if live and newest and live.version < newest.version == report.model:
        why = live_model.why_it_waits(newest, live) or ""
        report.warnings.append(
            f"This is about model {report.model}, but model {live.version} is live. {why}".strip()
        )
    return report


def _more_may_be_due(conn: Connection, pool: PoolRecord) -> bool:
    """Since the last report, which is shown until a worker has made the next."""
    last = views.last_job(conn, pool, KIND.name, with_result=True)
    assert last is not None
    remaining: int = last.diagnostics.get("remaining", pool.remaining)
    return last.settings_version != pool.settings_version or pool.remaining > remaining


def class_balance(conn: Connection, pool: PoolRecord) -> list[ClassCount]:
    label = sa.cast(item_states.c.label, sa.Text)
    query = sa.select(label, sa.func.count()).where(pool.owns(item_states.c.key), item_states.c.votes > 0)
    counts, instances = Counter[str](), Counter[str]()
    for text, count in conn.execute(query.group_by(label)) if pool.classes else ():
        for name, times in Counter(pool.task.classes_of(json.loads(text))).items():
            counts[name] += count
            instances[name] += count * times
    return [ClassCount(name=name, labelled=counts[name], instances=instances[name]) for name in pool.classes]
