"""What the goal `finish` reads of a pool's suggestions and of the caller's probabilities."""

import numpy as np

from nextpick_engine.labels.sources import Source
from nextpick_worker.jobs.learning.session import Session


def load(session: Session) -> list[Source]:
    if not session.run.pool.task.labels_whole_items:
        return []
    return [*of_suggestions(session).values(), *of_probabilities(session)]


def of_suggestions(session: Session) -> dict[str, Source]:
    task, suggested, sources = session.task, session.suggested, {}
    for name in np.unique(suggested.sources):
        own = suggested[suggested.sources == name]
        answers = own.labels if own.labels.ndim == 1 else task.decide(own.labels)[0]
        sources[name] = Source(own.rows, answers[:, None], own.confidences[:, None].astype(np.float64))
    return sources


def of_probabilities(session: Session) -> list[Source]:
    """However old they are, since people's labels show what they are still worth."""
    run, task = session.run, session.task
    layer, size = run.reader.layers.get("probabilities"), run.pool.row_count
    if layer is None or layer.meta.get("blank") or run.pool.settings.probability_source == "head":
        return []
    if layer.meta["class_epoch"] != run.pool.class_epoch:
        return []
    copy, names = run.reader.copy_of("probabilities"), layer.meta.get("classes", task.classes)
    rows, parts = np.flatnonzero(copy.has(size) & run.reader.present), []
    known = [column for column, name in enumerate(names) if name in task.index]
    for block in task.blocks(rows):
        aligned = np.zeros((len(block), len(task.classes)), np.float32)
        aligned[:, [task.index[names[column]] for column in known]] = copy.dense(size)[block][:, known]
        parts.append(task.top_k(aligned))
    if not parts:
        return []
    answers, chances = map(np.concatenate, zip(*parts, strict=True))
    return [Source(rows, answers, chances)]
