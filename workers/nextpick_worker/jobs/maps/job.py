"""The `map` job."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sqlalchemy import Connection

from nextpick_engine.evaluation import sampling
from nextpick_engine.evaluation.scoring import evaluate
from nextpick_engine.pool import Mask, Rows
from nextpick_server.core.sql import slices
from nextpick_server.work import views
from nextpick_server.work.job_kind import Outcome
from nextpick_worker.data.run import Run
from nextpick_worker.data.sharded_embeddings import load_embeddings
from nextpick_worker.jobs.learning.session import Session
from nextpick_worker.jobs.maps.projection import project

UNIFORM, LABELLED, PICKED = 1700, 500, 300
TEXT_LENGTH = 120


def run_map(run: Run) -> Outcome:
    # Only classes are shown as guesses, and some tasks have no learner at all.
    session = Session(run) if run.pool.task.label == "class" else None
    embeddings = (session and session.embeddings) or load_embeddings(run)
    shown = run.reader.present & embeddings.has
    rows = _sample(run, shown)
    predictions = {}
    store: Callable[[Connection], Any] | None = None
    if session is not None:
        pool = session.pool
        open_rows = rows[~(pool.held_out | pool.labelled)[rows]]
        if len(open_rows) and pool.can_learn(pool.training):
            found, store = session.answering(evaluate(pool))
            classes = map(pool.task.decode, pool.task.predict(found.model, open_rows)[0])
            predictions = dict(zip(open_rows.tolist(), classes, strict=True))
    with run.monitor.phase("project"):
        places = (
            project(embeddings.space(rows).take(rows), run.monitor).round(4).tolist() if len(rows) else []
        )
    named = captions(run, rows)
    points = {
        row: {"x": x, "y": y, "prediction": predictions.get(row), **named[row]}
        for row, (x, y) in zip(rows.tolist(), places, strict=True)
        if row in named
    }
    return views.outcome(run.job, {"items": int(shown.sum()), "points": points}, also=store)


def _sample(run: Run, shown: Mask) -> Rows:
    """By fixed random keys, so that the next map has mostly the same items."""
    pool = run.pool
    keys = sampling.random_keys(pool.settings.seed, "map", pool.row_count)
    picked = run.reader.front_of_queue(PICKED)
    labelled = sampling.draw_order(keys, shown & run.reader.labels.mask(), LABELLED)
    chosen = np.concatenate([sampling.draw_order(keys, shown, UNIFORM), labelled, picked])
    return np.intersect1d(chosen, np.flatnonzero(shown))


def captions(run: Run, rows: Rows) -> dict[int, dict[str, Any]]:
    """In the order of the rows, the id and the start of the text of each item that has not been erased."""
    found = {}
    for some in slices(rows.tolist(), 100):
        ids, data = run.reader.ids(some), run.reader.data(some)
        for row in filter(ids.__contains__, some):
            text = data.get(row, {}).get("text")
            found[row] = {"id": ids[row], "text": text[:TEXT_LENGTH] if isinstance(text, str) else None}
    return found
