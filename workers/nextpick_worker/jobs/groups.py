"""The `groups` job: groups the whole pool, or splits one group of an earlier result in two."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer

from nextpick_engine.errors import SelectionError
from nextpick_engine.groups import find_groups
from nextpick_engine.numerics.space import subsample
from nextpick_engine.pool import Rows
from nextpick_server.work import groups as stored
from nextpick_server.work import views
from nextpick_server.work.job_kind import Outcome
from nextpick_worker.data.run import Run
from nextpick_worker.data.sharded_embeddings import Embeddings, load_embeddings
from nextpick_worker.models.embedders.encoding import value_of

EXAMPLES, WORDS, PROBES = 12, 6, 24
_TEXTS, _TEXT_LENGTH, _CELL_LENGTH = 10_000, 2000, 40
_WORDS_IN = CountVectorizer(stop_words="english", token_pattern=r"(?u)\b[^\W\d_]{2,30}\b").build_analyzer()


def run_groups(run: Run) -> Outcome:
    embeddings, split = load_embeddings(run), run.job.params.get("split")
    return _group_all(run, embeddings) if split is None else _split(run, embeddings, split)


def _group_all(run: Run, embeddings: Embeddings) -> Outcome:
    rows = np.flatnonzero(run.reader.present & embeddings.has)
    groups, entries = np.full(run.pool.row_count, stored.NO_GROUP), []
    if len(rows):
        with run.monitor.phase("group"):
            rng = np.random.default_rng(run.job.seed)
            found = find_groups(embeddings.space(rows), rows, run.job.params["count"], rng)
        groups[rows] = found.groups
        entries = _describe(run, groups, dict(enumerate(found.members)))
    return _outcome(run, run.job.id, groups, entries)


def _split(run: Run, embeddings: Embeddings, group: int) -> Outcome:
    """The larger half keeps the number, and the other groups stay as they are."""
    before = run.reader.query(stored.last, run.pool)
    if before is None or len(before.groups) != run.pool.row_count:
        raise SelectionError("The pool has changed since it was grouped.")
    groups, entries = before.groups.copy(), list(before.entries)
    rows = np.flatnonzero(groups == group)
    with run.monitor.phase("group"):
        found = find_groups(embeddings.space(rows), rows, 2, np.random.default_rng(run.job.seed))
    numbers = [group, len(entries)][: len(found.members)]
    if len(numbers) < 2:
        run.warnings.append("The group's items are all alike, so it stays whole.")
    groups[rows] = np.array(numbers)[found.groups]
    at = next(place for place, entry in enumerate(entries) if entry["group"] == group)
    entries[at : at + 1] = _describe(run, groups, dict(zip(numbers, found.members, strict=True)))
    return _outcome(run, before.grouping, groups, entries)


def _outcome(run: Run, grouping: str, groups: Rows, entries: list[dict[str, Any]]) -> Outcome:
    return views.outcome(run.job, {"grouping": grouping, "groups": entries}, artifact=stored.pack(groups))


def _describe(run: Run, groups: Rows, members: Mapping[int, Rows]) -> list[dict[str, Any]]:
    sizes = np.bincount(groups[groups != stored.NO_GROUP])
    with run.monitor.phase("describe"):
        words = _telling_words(run, [subsample(rows, _TEXTS // len(members)) for rows in members.values()])
    return [
        {
            "group": group,
            "size": int(sizes[group]),
            "words": own,
            "examples": rows[:EXAMPLES].tolist(),
            "probes": subsample(rows, PROBES).tolist(),
        }
        for (group, rows), own in zip(members.items(), words, strict=True)
    ]


def _terms(data: Any) -> list[str]:
    """A text's words, or a table's short cells that are no numbers."""
    if text := value_of(data, "text"):
        return list(_WORDS_IN(text[:_TEXT_LENGTH]))
    cells = (data or {}).items()
    return [
        f"{name}: {cell}"
        for name, cell in cells
        if name != "image" and isinstance(cell, str) and 0 < len(cell) <= _CELL_LENGTH
    ]


def _telling_words(run: Run, members: Sequence[Rows]) -> list[list[str]]:
    """By each word's part in the divergence of its group from all: share × log(share ÷ overall share)."""
    rows = np.concatenate(members)
    if not any(map(_terms, run.reader.data(subsample(rows, 32).tolist()).values())):
        return [[] for _ in members]
    counter = CountVectorizer(analyzer=_terms, binary=True)
    uses = counter.fit_transform(run.reader.each_data(rows))
    names, overall = counter.get_feature_names_out(), np.asarray(uses.mean(0))[0]
    sizes = [len(some) for some in members]
    owners = np.repeat(np.arange(len(members)), sizes)
    counts = sparse.csr_matrix((np.ones(len(rows)), (owners, np.arange(len(rows))))) @ uses
    found = []
    for own, size in zip(counts, sizes, strict=True):
        shares = own.data / size
        scores = np.where(own.data >= min(2, size), shares * np.log(shares / overall[own.indices]), 0)
        best = np.lexsort([own.indices, -scores])[:WORDS]
        found.append(names[own.indices[best[scores[best] > 1e-9]]].tolist())
    return found
