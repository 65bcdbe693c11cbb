"""Has a strategy pick among a few rows, by the probabilities of a better model than its own head."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from nextpick_engine.pool import Floats, Pool, Rows
from nextpick_engine.ranking import Ranking


@dataclass(frozen=True)
class Shortlist:
    rows: Rows
    """Ascending."""
    probabilities: Floats

    def rank(self, pool: Pool, select: Callable[[Pool], Ranking]) -> Ranking:
        """`select` sees only the rows that matter, so a huge pool needs no huge array of probabilities."""
        candidates = np.intersect1d(pool.candidates, self.rows)
        if not len(candidates):
            return select(pool)
        kept = np.unique(np.concatenate([candidates, pool.labelled, pool.pending]))
        probabilities = np.full((len(kept), self.probabilities.shape[1]), np.nan, np.float32)
        _, here, there = np.intersect1d(kept, self.rows, return_indices=True)
        probabilities[here] = self.probabilities[there]
        arrays = {name: getattr(pool, name) for name in ("embeddings", "scores", "costs", "groups")}
        ranking = select(
            Pool(
                candidates=np.searchsorted(kept, candidates),
                labelled=np.searchsorted(kept, pool.labelled),
                labels=pool.labels,
                pending=np.searchsorted(kept, pool.pending),
                task=pool.task,
                class_count=probabilities.shape[1],
                probabilities=probabilities,
                **{name: array[kept] for name, array in arrays.items() if array is not None},
            )
        )
        return replace(ranking, picks=[replace(pick, row=int(kept[pick.row])) for pick in ranking.picks])
