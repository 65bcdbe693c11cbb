"""What a search reads of a stored pool."""

from functools import partial

import numpy as np

from nextpick_engine.goals.base import Search
from nextpick_engine.models.relevance import Query, Views, query_text
from nextpick_worker.data.run import Run
from nextpick_worker.data.terms import load_terms
from nextpick_worker.data.words import embed_if_possible
from nextpick_worker.jobs.learning.session import Session


def load(session: Session, sought: str) -> Search:
    run, embeddings = session.run, session.embeddings
    pool, size = run.pool, run.pool.row_count
    with run.monitor.phase("load"):
        terms = load_terms(run)
    embedded = embeddings.has & run.reader.present if embeddings else np.zeros(size, bool)
    space = embeddings.space(np.flatnonzero(embedded)) if embeddings and embedded.any() else None
    descriptions = pool.settings.class_descriptions
    return Search(
        views=Views(terms, space, embedded),
        query=partial(_query, run, query_text(sought, descriptions), has_texts=terms is not None),
        described=bool(descriptions.get(sought)),
        labelled_at=session.labelled_at,
        ranked=session.picked_by == "find",
        clock=pool.label_version,
        class_epoch=pool.class_epoch,
        renamed_since=run.reader.renamed_since,
    )


def _query(run: Run, text: str | None, *, has_texts: bool) -> Query | None:
    if text is None or not has_texts:
        return None
    vectors = embed_if_possible(run, [text], "The class's words were matched, but not embedded.")
    return Query(text, None if vectors is None else vectors[0])
