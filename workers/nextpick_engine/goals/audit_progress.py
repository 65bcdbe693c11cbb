"""Reads what people have answered to an audit, and what it leaves for them to do."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from nextpick_engine.evaluation.certificate import certified_cut
from nextpick_engine.goals import audit_costs
from nextpick_engine.goals.audit_costs import Forecast
from nextpick_engine.goals.base import Audit, GoalInput, Offer
from nextpick_engine.goals.calibration import Calibration
from nextpick_engine.pool import Rows
from nextpick_engine.tasks.base import Mask, Numbers

FEWEST_DRAWS = 10
"""In one queue. Fewer would keep annotators waiting for the next step."""
FIRST_DRAWS = 20
"""No audit is given up on less evidence."""


@dataclass(frozen=True)
class AuditProgress:
    """Masks are by rank, unless they say otherwise."""

    audit: Audit
    pool: GoalInput
    prior: Calibration

    def _by_rank(self, mask: Mask) -> Mask:
        return (self.audit.rows >= 0) & mask[self.audit.rows]

    @cached_property
    def wanted(self) -> Mask:
        return self._by_rank(self.pool.wanted)

    @cached_property
    def free(self) -> Mask:
        """Wanted, and nobody has begun on it."""
        return self.wanted & ~self._by_rank(self.pool.in_progress | self.pool.labelled)

    @cached_property
    def _wrong(self) -> Mask:
        """An item that was skipped, was erased or left the pool with no label counts as wrong."""
        agrees = self.pool.task.is_correct(self.audit.answers, self.pool.answers[self.audit.rows])
        return ~self.wanted & ~(self._by_rank(self.pool.complete) & agrees)

    def _until(self, mask: Mask) -> Mask:
        """Whether each draw was wrong, up to the first that is in `mask`."""
        draws = self.audit.test.draws
        return self._wrong[draws[: int(np.append(mask[draws], True).argmax())]]

    @cached_property
    def evidence(self) -> Mask:
        """By draw. It ends at the first gap, since hard items may be the slow ones to come back."""
        return self._until(self.wanted)

    @cached_property
    def best_case(self) -> Mask:
        """By draw: the evidence, if the model got right all that annotators hold now."""
        return self._until(self.free)

    @cached_property
    def cut(self) -> int:
        return self._cut_by(self.evidence)

    def _cut_by(self, wrong: Mask) -> int:
        """Erasing a draw takes nothing from what the audit has already shown."""
        shown = self.audit.cut if self.audit.is_intact else None
        return max(shown or 0, certified_cut(self.audit.test, wrong))

    @cached_property
    def covered(self) -> Mask:
        """By row: the items that the model may label."""
        chosen = self.wanted & ~self._by_rank(self.pool.labelled)
        covered = np.zeros(len(self.pool.answers), bool)
        covered[self.audit.rows[: self.cut][chosen[: self.cut]]] = True
        return covered

    @cached_property
    def outsiders(self) -> Rows:
        """Wanted rows that the audit knows nothing of: new ones, and those whose label was taken back."""
        outside = self.pool.wanted & ~self.pool.labelled
        outside[self.audit.rows[self.audit.rows >= 0]] = False
        return np.flatnonzero(outside)

    @cached_property
    def calibration(self) -> Calibration:
        drawn = self.audit.test.draws[: len(self.evidence)]
        known = self.audit.rows[drawn] >= 0
        return self.prior.after(self.audit.chances[drawn[known]], self.evidence[known])

    @cached_property
    def chances(self) -> Numbers:
        """Of being wrong, in the light of the evidence."""
        return self.calibration(self.audit.chances)

    @cached_property
    def forecast(self) -> Forecast:
        test = self.audit.test
        cut = self._cut_by(self.best_case)
        forecast = audit_costs.during_audit(test, self.chances, self.free, self.best_case, cut)
        if forecast.reviews < 2 * FIRST_DRAWS:
            return forecast
        return replace(forecast, draws=max(forecast.draws, FIRST_DRAWS - len(self.best_case)))

    def queue(self) -> list[Offer]:
        """The audit's draws come first, since they show how many of the others are needed."""
        audit, pool, forecast = self.audit, self.pool, self.forecast
        size = pool.batch_size
        if forecast.draws:
            line = audit.test.draws[self.free[audit.test.draws]]
            drawn = audit.rows[line[: min(size, max(FEWEST_DRAWS, forecast.draws // 2))]]
            reason = "Drawn at random for the audit, which checks the model's labels."
            return [Offer(row, reason, "audit") for row in drawn.tolist()]
        unsure = "The model is too unsure of it for the certificate."
        offers = [
            Offer(int(audit.rows[rank]), unsure, None, float(audit.chances[rank]), audit.answers[rank])
            for rank in (forecast.cut + np.flatnonzero(self.free[forecast.cut :]))[::-1][:size]
        ]
        waiting = pool.in_progress | (~pool.embedded & pool.vectors_coming)
        outsiders = self.outsiders[~waiting[self.outsiders]][: size - len(offers)]
        return offers + [Offer(row, "The audit does not cover it.") for row in outsiders.tolist()]
