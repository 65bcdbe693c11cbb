"""Shows the report, and counts the labels of each class."""

import json
from collections import Counter
from typing import Any

import sqlalchemy as sa
from sqlalchemy import Connection

from nextpick.schemas.reports import ClassCount, Report
from nextpick_server.core.errors import Conflict
from nextpick_server.core.tables import item_states, jobs, suggestions
from nextpick_server.store import layers
from nextpick_server.store.pools import PoolRecord
from nextpick_server.work import views


class _ReportKind(views.Kind):
    def obstacle(self, conn: Connection, pool: PoolRecord) -> Conflict | None:
        """Suggestions or the caller's probabilities can be reported on without any vectors."""
        refusal = super().obstacle(conn, pool)
        if refusal is None or refusal.code != "no_embeddings":
            return refusal
        suggested = conn.execute(sa.select(sa.exists().where(pool.owns(suggestions.c.key)))).scalar_one()
        if suggested or "probabilities" in layers.current(conn, pool.id, pool.version):
            return None
        return Conflict(
            refusal.code, "This needs embeddings, suggestions or probabilities, and the pool has none yet."
        )


KIND = _ReportKind("report", any_trainable_task=True)


def present(conn: Connection, pool: PoolRecord, output: Any) -> Report | None:
    if (refusal := KIND.obstacle(conn, pool)) and refusal.code == "unsupported_task":
        raise refusal
    if output is None:
        return None
    report = Report.model_validate(output)
    if report.stopping.advice == "stop" and _more_may_be_due(conn, pool):
        report.stopping.advice, report.stopping.code = "too_early", "work_due"
        report.stopping.reason = "The pool has changed, and more labels may be due."
    return report


def _more_may_be_due(conn: Connection, pool: PoolRecord) -> bool:
    """Since the last report, which is shown until a worker has made the next."""
    job = jobs.c
    reports = sa.select(job.settings_version, job.diagnostics).where(
        job.pool_id == pool.id, job.kind == KIND.name, job.output.is_not(None)
    )
    last = conn.execute(reports.order_by(job.seq.desc()).limit(1)).one()
    remaining: int = last.diagnostics.get("remaining", pool.remaining)
    return bool(last.settings_version != pool.settings_version) or pool.remaining > remaining


def class_balance(conn: Connection, pool: PoolRecord) -> list[ClassCount]:
    label = sa.cast(item_states.c.label, sa.Text)
    query = sa.select(label, sa.func.count()).where(pool.owns(item_states.c.key), item_states.c.votes > 0)
    counts, instances = Counter[str](), Counter[str]()
    for text, count in conn.execute(query.group_by(label)) if pool.classes else ():
        for name, times in Counter(pool.task.classes_of(json.loads(text))).items():
            counts[name] += count
            instances[name] += count * times
    return [ClassCount(name=name, labelled=counts[name], instances=instances[name]) for name in pool.classes]
