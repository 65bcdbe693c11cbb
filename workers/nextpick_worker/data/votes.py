"""Every answer that people have given, as the engine takes them."""

import numpy as np

from nextpick_engine.labels.votes import Votes
from nextpick_engine.tasks.base import Task
from nextpick_server.store import past_labels, reliabilities
from nextpick_worker.data.run import Run


def load(run: Run, task: Task) -> Votes:
    pool = run.pool
    with run.db.read() as conn:
        found, rates = past_labels.votes_at(conn, pool), reliabilities.error_rates(conn, pool)
    keys, voters, labels, final = zip(*found, strict=True) if found else ((), (), (), ())
    names = sorted({name or "" for name in voters}.union(pool.settings.experts))
    index = {name: at for at, name in enumerate(names)}
    return Votes(
        rows=np.array(keys, np.int64) - pool.first_key,
        annotators=np.array([index[name or ""] for name in voters], np.int64),
        answers=task.encode(labels),
        names=names,
        experts=np.array([name in pool.settings.experts for name in names], bool),
        error_rates=np.array([rates.get(name, np.nan) for name in names]),
        final=np.array(final, bool),
    )
