"""What a search reads of a stored pool."""

from functools import partial

import numpy as np

from nextpick_engine.errors import SelectionError
from nextpick_worker.data.examples import Examples
from nextpick_worker.data.run import Run
from nextpick_worker.data.terms import load_terms
from nextpick_worker.data.words import embed_texts
from nextpick_worker.jobs.goals.situation import Search
from nextpick_worker.models.relevance import Query, Views, query_text


def load(run: Run, examples: Examples | None, sought: str) -> Search:
    pool, size = run.pool, run.pool.row_count
    with run.monitor.phase("load"):
        terms = load_terms(run)
        labelled_at, ranked = np.zeros(size, np.int64), np.zeros(size, bool)
        for row, version, strategy in run.reader.first_labels():
            labelled_at[row], ranked[row] = version, strategy == "find"
    embedded = examples.embedded & run.reader.present if examples else np.zeros(size, bool)
    space = examples.space(np.flatnonzero(embedded)) if examples and embedded.any() else None
    descriptions = pool.settings.class_descriptions
    return Search(
        views=Views(terms, space, embedded),
        query=partial(_query, run, query_text(sought, descriptions), has_texts=terms is not None),
        described=bool(descriptions.get(sought)),
        labelled_at=labelled_at,
        ranked=ranked,
        clock=pool.label_version,
        seed=pool.settings.seed,
    )


def _query(run: Run, text: str | None, *, has_texts: bool) -> Query | None:
    if text is None or not has_texts:
        return None
    layer = run.reader.layers.get("embedding")
    if layer is None or not layer.is_of_texts:
        return Query(text, None)
    try:
        return Query(text, embed_texts(run, [text])[0])
    except SelectionError as error:
        run.warnings.append(f"The class's words were matched, but not embedded. {error}")
        return Query(text, None)
