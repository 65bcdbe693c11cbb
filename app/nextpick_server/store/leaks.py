"""Finds feature columns that give the label away: from one of them alone, nearly every label follows."""

import json
import math
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import sqlalchemy as sa
from sqlalchemy import Connection

from nextpick.formats.cells import as_category
from nextpick.formats.layout import folded
from nextpick.schemas.columns import ColumnUse, features
from nextpick_server.core.tables import item_states
from nextpick_server.store import pool_columns
from nextpick_server.store.pools import PoolRecord

MOST_LABELS = 1000
_MOST_COLUMNS = 200
_FEWEST_LABELS, _FEWEST_ERRORS = 20, 8
_ERRORS_LEFT = 0.05
"""A column leaks if it leaves at most this share of the errors of always giving the commonest label."""
_RANK_CORRELATION = 0.995
_FEW_VALUES = 20


def giving_label_away(
    conn: Connection,
    pool: PoolRecord,
    columns: Sequence[ColumnUse],
    coming: Mapping[int, Any] | None = None,
) -> list[str]:
    """`coming` are labels by key from a snapshot that is being staged, whose items then count."""
    uses = {name: use for name, use in features(columns).items() if use != "words"}
    if not uses or len(uses) > _MOST_COLUMNS or not pool.task.labels_whole_items:
        return []
    state, step = item_states.c, 1 + pool.labelled_count // MOST_LABELS
    query = sa.select(state.key, state.label).where(
        pool.owns(state.key), state.votes > 0, state.key % step == 0
    )
    current: list[Any] = [*conn.execute(query.limit(MOST_LABELS))]
    labels = dict(current) | dict(coming or {})
    keys = sorted(labels)[:: 1 + len(labels) // (2 * MOST_LABELS)]
    if len(keys) < _FEWEST_LABELS:
        return []
    cells: dict[str, list[Any]] = {name: [] for name in uses}
    for run in pool_columns.facts(conn, pool.version + (coming is not None), keys):
        for _, data, _ in run:
            row = {folded(name): cell for name, cell in data.items()}
            for name, own in cells.items():
                own.append(row.get(folded(name)))
    answers = [labels[key] for key in keys]
    if not pool.task.has_classes:
        return [name for name, own in cells.items() if _rises_with(own, answers)]
    names = [json.dumps(answer) for answer in answers]
    return [name for name, own in cells.items() if _tells(own, names, ordered=uses[name] == "number")]


def marked(columns: Sequence[ColumnUse], names: Sequence[str]) -> list[ColumnUse]:
    keys = set(map(folded, names))
    return [c.model_copy(update={"gives_label_away": True}) if folded(c.name) in keys else c for c in columns]


def marked_columns(conn: Connection, pool: PoolRecord) -> list[ColumnUse]:
    columns = pool_columns.described(conn, pool)
    return marked(columns, giving_label_away(conn, pool, columns))


def warning(name: str) -> str:
    return (
        f"The column {name!r} gives the label away, so a model's accuracy would say little. "
        "Unless it is known before an item is labelled, take it out of the features."
    )


def _numbers(cells: Sequence[Any]) -> list[float]:
    return [float(cell) if isinstance(cell, int | float) else math.inf for cell in cells]


def _tells(cells: Sequence[Any], labels: Sequence[str], *, ordered: bool) -> bool:
    """Each label is guessed from the other items with that value, or from the next value below."""
    commonest, count = Counter(labels).most_common(1)[0]
    values = list(map(as_category, cells))
    if ordered and len(set(values)) > _FEW_VALUES:
        # Ties are shuffled, since a file may be sorted by its label.
        ties = np.random.default_rng(0).random(len(labels))
        in_order = np.array(labels)[np.lexsort([ties, np.array(_numbers(cells))])]
        errors = int((in_order[1:] != in_order[:-1]).sum()) - len(set(labels)) + 1
    else:
        groups: dict[str, Counter[str]] = defaultdict(Counter)
        for value, label in zip(values, labels, strict=True):
            groups[value][label] += 1
        errors = sum(
            group.total() - (max(group.values()) if max(group.values()) > 1 else group[commonest])
            for group in groups.values()
        )
    return len(labels) - count >= _FEWEST_ERRORS and errors <= _ERRORS_LEFT * (len(labels) - count)


def _rises_with(cells: Sequence[Any], labels: Sequence[float]) -> bool:
    ranks = [np.unique(values, return_inverse=True)[1] for values in (_numbers(cells), labels)]
    return all(rank.any() for rank in ranks) and bool(
        abs(np.asarray(np.corrcoef(ranks))[0, 1]) >= _RANK_CORRELATION
    )
