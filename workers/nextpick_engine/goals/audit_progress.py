"""Reads what people have answered to an audit, and what it leaves for them to do."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from nextpick_engine.pool import Rows
from nextpick_worker.data.sampling_groups import Mask
from nextpick_worker.jobs.goals import audit_costs
from nextpick_worker.jobs.goals.audit_costs import Forecast
from nextpick_worker.jobs.goals.calibration import Calibration
from nextpick_worker.jobs.goals.certificate import Numbers, certified_cut
from nextpick_worker.jobs.goals.situation import Audit, Offer, Situation

FEWEST_DRAWS = 10
"""In one queue. Fewer would keep annotators waiting for the next step."""
FIRST_DRAWS = 20
"""No audit is given up on less evidence."""


@dataclass(frozen=True)
class Standing:
    """Masks are by rank, unless they say otherwise."""

    audit: Audit
    situation: Situation
    prior: Calibration

    def _by_rank(self, mask: Mask) -> Mask:
        return (self.audit.rows >= 0) & mask[self.audit.rows]

    @cached_property
    def wanted(self) -> Mask:
        return self._by_rank(self.situation.wanted)

    @cached_property
    def free(self) -> Mask:
        """Wanted, and nobody has begun on it."""
        return self.wanted & ~self._by_rank(self.situation.in_progress | (self.situation.answers >= 0))

    @cached_property
    def _wrong(self) -> Mask:
        """An item that was skipped, was erased or left the pool with no label counts as wrong."""
        agrees: Mask = self.situation.answers[self.audit.rows] == self.audit.answers
        return ~self.wanted & ~(self._by_rank(self.situation.complete) & agrees)

    def _until(self, mask: Mask) -> Mask:
        """Whether each draw was wrong, up to the first that is in `mask`."""
        draws = self.audit.test.draws
        return self._wrong[draws[: int(np.append(mask[draws], True).argmax())]]

    @cached_property
    def evidence(self) -> Mask:
        """By draw. It ends at the first gap, since hard items may be the slow ones to come back."""
        return self._until(self.wanted)

    @cached_property
    def hoped(self) -> Mask:
        """By draw: the evidence, if the model got right all that annotators hold now."""
        return self._until(self.free)

    @cached_property
    def cut(self) -> int:
        return certified_cut(self.audit.test, self.evidence)

    @cached_property
    def covered(self) -> Mask:
        """By row: the items that the model may label."""
        chosen = self.wanted & ~self._by_rank(self.situation.answers >= 0)
        covered = np.zeros(len(self.situation.answers), bool)
        covered[self.audit.rows[: self.cut][chosen[: self.cut]]] = True
        return covered

    @cached_property
    def outsiders(self) -> Rows:
        """Wanted rows that the audit knows nothing of: new ones, and those whose label was taken back."""
        outside = self.situation.wanted & (self.situation.answers < 0)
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
        cut = certified_cut(test, self.hoped)
        forecast = audit_costs.during_audit(test, self.chances, self.free, self.hoped, cut)
        if forecast.reviews < 2 * FIRST_DRAWS:
            return forecast
        return replace(forecast, draws=max(forecast.draws, FIRST_DRAWS - len(self.hoped)))

    def queue(self) -> list[Offer]:
        """The audit's draws come first, since they show how many of the others are needed."""
        audit, situation, forecast = self.audit, self.situation, self.forecast
        size = situation.batch_size
        if forecast.draws:
            line = audit.test.draws[self.free[audit.test.draws]]
            drawn = audit.rows[line[: min(size, max(FEWEST_DRAWS, forecast.draws // 2))]]
            reason = "Drawn at random for the audit, which checks the model's labels."
            return [Offer(row, reason, "audit") for row in drawn.tolist()]
        doubted = "The model is too unsure of it for the certificate."
        offers = [
            Offer(int(audit.rows[rank]), doubted, None, float(audit.chances[rank]), int(audit.answers[rank]))
            for rank in (forecast.cut + np.flatnonzero(self.free[forecast.cut :]))[::-1][:size]
        ]
        waiting = situation.in_progress | (~situation.embedded & situation.vectors_coming)
        outsiders = self.outsiders[~waiting[self.outsiders]][: size - len(offers)]
        return offers + [Offer(row, "The audit does not cover it.") for row in outsiders.tolist()]
