"""How good each source of suggestions is."""

import numpy as np

from nextpick.schemas.reports import SourceResult
from nextpick_engine.pool import Rows
from nextpick_worker.data.sampling_groups import Mask
from nextpick_worker.data.suggestions import Suggested
from nextpick_worker.jobs.reports.intervals import proportion


def assess_sources(suggested: Suggested, answers: Rows, holdout: Mask) -> list[SourceResult]:
    results = []
    for source in np.unique(suggested.sources).tolist():
        own = suggested[suggested.sources == source]
        checked = own[answers[own.rows] >= 0]
        right, held = checked.labels == answers[checked.rows], holdout[checked.rows]
        results.append(
            SourceResult(
                source=source,
                suggestions=len(own),
                holdout=int(held.sum()),
                accuracy=proportion(right[held]),
                labelled=len(checked),
                agreement=float(right.mean()) if len(checked) else None,
            )
        )
    return results
