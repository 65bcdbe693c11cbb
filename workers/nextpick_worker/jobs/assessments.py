"""Hands the engine's assessment of a pool's votes to the service."""

import numpy as np
from sqlalchemy import Connection

from nextpick_engine.labels.assessment import Assessment
from nextpick_engine.tasks.base import Task
from nextpick_server.store.pools import PoolRecord
from nextpick_server.store.reliabilities import Reliability
from nextpick_server.work import assessments


def store(
    conn: Connection,
    now: PoolRecord,
    seen: PoolRecord,
    task: Task,
    found: Assessment,
    *,
    relabel: bool = True,
) -> None:
    """`now` is the locked pool, and `seen` the job's. With `relabel`, items take their most probable vote."""
    rates = {one.name: one.error_rate for one in found.reliability if one.error_rate}
    counts = {one.name: one.labels for one in found.reliability}
    annotators = [
        Reliability(
            annotator=one.name,
            **rates[one.name].model_dump(),
            far_worse=assessments.is_far_worse(one.name, rates, counts),
            confusions=[
                vars(c) | {"said": task.decode(c.said), "meant": task.decode(c.meant)} for c in one.confusions
            ],
            class_epoch=seen.class_epoch,
        )
        for one in found.reliability
        if one.name in rates
    ]
    confidences, votes = np.full(seen.row_count, np.nan, np.float16), found.votes
    confidences[found.rows] = found.confidences
    places = np.searchsorted(found.rows, votes.rows)
    contested = np.unique(places[votes.answers != found.answers[places]])
    answers = zip(found.rows[contested].tolist(), found.answers[contested].tolist(), strict=True)
    consensus = {seen.first_key + row: task.decode(answer) for row, answer in answers}
    assessments.publish(conn, now, seen, annotators, confidences, consensus, relabel=relabel)
