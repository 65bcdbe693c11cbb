"""Mixes a pool's holdout and control into the picks of a `select` job."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from nextpick_engine.constraints import Budget
from nextpick_engine.pool import Floats
from nextpick_server.work.job_kind import Picked
from nextpick_server.work.rankings import SELECT
from nextpick_worker.data import sampling_groups
from nextpick_worker.data.labels import Labels
from nextpick_worker.data.run import Run
from nextpick_worker.data.sampling_groups import Mask

_REASONS = {
    "holdout": "Drawn at random for the holdout, which measures accuracy and is never trained on.",
    "control": "Drawn at random for the control, which measures the labels saved.",
}


def reserved(run: Run, labels: Labels) -> Mask:
    """The rows that only the holdout may offer. One that has had a label cannot join it any more."""
    settings, size = run.pool.settings, run.pool.row_count
    drawn = labels.mask(size, "holdout")
    if not settings.holdout_in_effect:
        return drawn
    in_reserve = (
        sampling_groups.random_keys(settings.seed, "holdout", size) < settings.holdout_in_effect
    ) & ~labels.mask(size)
    in_reserve[labels.retracted] = False
    return drawn | in_reserve


class Mixer:
    def __init__(
        self, run: Run, labels: Labels, free: Mask, in_progress: Mask, holdout_share: float | None = None
    ) -> None:
        """`free` is what the job may offer. `holdout_share` overrules the pool's share of the queue."""
        job, settings, size = run.job, run.pool.settings, run.pool.row_count
        batch_size = job.batch_size or settings.batch_size
        held_back = reserved(run, labels)
        self.candidates = free & ~held_back
        """What the strategy may pick from."""
        self._budget = job.params.get("budget")
        self._arms = ["active"] * batch_size
        self._lines: dict[str, list[int]] = {}
        # A draw from one job's own corner of the pool would be no sample of the whole.
        whole = SELECT.inputs_of(job).only is None and job.filter == settings.model_dump()["filter"]
        if whole and held_back.any():
            shares = {
                "holdout": holdout_share or settings.holdout_in_effect,
                "control": settings.control_share,
            }
            taken = np.flatnonzero(labels.mask(size) | in_progress).tolist()
            served = Counter(labels.arms[row] for row in taken if row in labels.arms)
            self._arms = sampling_groups.plan(shares, served, batch_size)
            self._lines = {
                arm: sampling_groups.draw_order(
                    sampling_groups.random_keys(settings.seed, arm, size), rows, batch_size
                ).tolist()
                for arm, rows in (("holdout", free & held_back), ("control", self.candidates))
            }
        elif left_out := int((free & held_back).sum()):
            run.warnings.append(f"{left_out:,} items are reserved for the holdout, and were left out.")

    @property
    def wanted(self) -> int:
        """How many picks to ask the strategy for."""
        spare = self._arms.count("holdout") - len(self._lines.get("holdout", ()))
        return max(1, self._arms.count("active") + max(0, spare))

    def mix(self, picks: Sequence[Picked], candidate_count: int, costs: Floats | None) -> list[Picked]:
        if not self._lines:
            return list(picks)
        by_row = {pick.row: pick for pick in picks}
        exhausted = len(picks) == candidate_count
        mixed = [
            by_row[row]
            if arm == "active"
            else Picked(row, 0, {"explanation": {"reason": _REASONS[arm]}, "holdout": arm == "holdout"}, arm)
            for row, arm in sampling_groups.interleave(
                self._arms, list(by_row), self._lines, exhausted=exhausted
            ).items()
        ]
        return mixed if self._budget is None else self._affordable(mixed, costs, self._budget)

    def _affordable(self, picks: list[Picked], costs: Floats | None, most: float) -> list[Picked]:
        known = np.full(len(self.candidates), np.nan) if costs is None else costs.astype(np.float64)
        budget, kept = Budget(np.nan_to_num(known, nan=1), most), []
        for pick in picks:
            if budget.allows(np.array([pick.row]), None)[0]:
                budget.record(pick.row)
                kept.append(pick)
        return kept
