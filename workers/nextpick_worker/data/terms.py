"""The words of a pool's texts, kept between jobs, since a search takes a job for every few answers."""

from collections.abc import Iterator

import numpy as np

from nextpick_engine.models.relevance import Terms
from nextpick_engine.numerics.space import subsample
from nextpick_worker.data.run import Run
from nextpick_worker.models.embedders.encoding import value_of

KEPT_POOLS = 4
_SAMPLE_ROWS = 32

_kept: dict[tuple[int, float], tuple[int, Terms | None]] = {}
"""By pool, with its version. The last one used comes last."""


def load_terms(run: Run) -> Terms | None:
    """None if a sample of the items shows no text."""
    pool, key = run.pool, (run.pool.id, run.pool.created_at)
    version, terms = _kept.pop(key, (None, None))
    if version != pool.version:
        sample = run.reader.data(subsample(np.flatnonzero(run.reader.present), _SAMPLE_ROWS).tolist())
        terms = Terms(_pages(run)) if any(value_of(data, "text") for data in sample.values()) else None
    _kept[key] = pool.version, terms
    for old in list(_kept)[:-KEPT_POOLS]:
        del _kept[old]
    return terms


def _pages(run: Run) -> Iterator[list[str]]:
    for group in run.reader.data_in_groups(range(run.pool.row_count)):
        yield [value_of(data, "text") or "" for data in group]
