"""The `map` job."""

import numpy as np

from nextpick_engine.evaluation import sampling
from nextpick_engine.pool import Rows
from nextpick_engine.tasks.base import Mask
from nextpick_server.core.sql import slices
from nextpick_server.work import views
from nextpick_server.work.job_kind import Outcome
from nextpick_worker.data.examples import Examples, load_examples
from nextpick_worker.data.run import Run
from nextpick_worker.jobs.maps.projection import project
from nextpick_worker.jobs.mixing import reserved

UNIFORM, LABELLED, PICKED = 1700, 500, 300
TEXT_LENGTH = 120


def run_map(run: Run) -> Outcome:
    examples = load_examples(run)
    shown = run.reader.present & examples.embedded
    rows = _sample(run, examples, shown)
    predictions: dict[int, str] = {}
    if len(np.unique(examples.answers[examples.training])) > 1:
        open_rows = rows[~reserved(run, examples.labels)[rows]]
        classes = examples.head(examples.training).likeliest(open_rows)[:, 0].astype(int)
        predictions = {
            row: run.pool.classes[index] for row, index in zip(open_rows.tolist(), classes, strict=True)
        }
    with run.monitor.phase("project"):
        places = project(examples.space(rows).take(rows), run.monitor).round(4).tolist() if len(rows) else []
    captions = _captions(run, rows)
    points = {
        row: {"x": x, "y": y, "prediction": predictions.get(row), **captions[row]}
        for row, (x, y) in zip(rows.tolist(), places, strict=True)
        if row in captions
    }
    return views.outcome(run.job, {"items": int(shown.sum()), "points": points})


def _sample(run: Run, examples: Examples, shown: Mask) -> Rows:
    """By fixed random keys, so that the next map has mostly the same items."""
    pool = run.pool
    keys = sampling.random_keys(pool.settings.seed, "map", pool.row_count)
    picked = run.reader.front_of_queue(PICKED)
    labelled = sampling.draw_order(keys, shown & examples.labels.mask(pool.row_count), LABELLED)
    chosen = np.concatenate([sampling.draw_order(keys, shown, UNIFORM), labelled, picked])
    return np.intersect1d(chosen, np.flatnonzero(shown))


def _captions(run: Run, rows: Rows) -> dict[int, dict[str, str | None]]:
    captions = {}
    for some in slices(rows.tolist(), 100):
        data = run.reader.data(some)
        for row, item in run.reader.ids(some).items():
            text = data.get(row, {}).get("text")
            captions[row] = {
                "id": item,
                "text": text[:TEXT_LENGTH] if isinstance(text, str) else None,
            }
    return captions
