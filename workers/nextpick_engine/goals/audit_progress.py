"""Reads what people have answered to an audit, and what it leaves for them to do."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from nextpick_engine.evaluation.certificate import certified_cut
from nextpick_engine.goals import audit_costs, second_opinions
from nextpick_engine.goals.audit_costs import Forecast
from nextpick_engine.goals.base import Audit, GoalInput, Offer
from nextpick_engine.goals.calibration import Calibration
from nextpick_engine.goals.second_opinions import ask
from nextpick_engine.pool import Mask, Numbers, Rows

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
    def _agrees(self) -> Mask:
        """Its label is the answer that was frozen."""
        same = self.pool.task.is_correct(self.audit.answers, self.pool.answers[self.audit.rows])
        return self._by_rank(self.pool.complete) & same

    @cached_property
    def open_rows(self) -> Mask:
        """By row: it lacks a label, or its label is not settled."""
        if self.audit.experts is None:
            return self.pool.wanted
        guessed = np.zeros(len(self.pool.answers), bool)
        guessed[self.audit.rows[self._agrees & ~self.audit.by_person]] = True
        return self.pool.wanted | second_opinions.unsettled(self.pool, guessed)

    @cached_property
    def wanted(self) -> Mask:
        return self._by_rank(self.open_rows)

    @cached_property
    def _idle(self) -> Mask:
        """Wanted, and not in the queue for someone already."""
        pool = self.pool
        return self.wanted & ~self._by_rank(pool.in_progress | (pool.labelled & ~pool.complete))

    @cached_property
    def _begun(self) -> Mask:
        """Wanted, though it has had an answer since the audit began, or was disputed by then."""
        answers = self.pool.votes.counts(len(self.pool.answers))[self.audit.rows]
        changed = self._by_rank(self.pool.complete) & ~(self._agrees & self.audit.by_person & (answers < 2))
        return self.wanted & changed & (not self.audit.experts)

    @cached_property
    def free(self) -> Mask:
        """Wanted, and nobody has begun on it."""
        return self._idle & ~self._begun

    @cached_property
    def _wrong(self) -> Mask:
        """An item that was skipped, was erased or left the pool with no label counts as wrong."""
        declined = self._by_rank(self.pool.declined) & self.audit.by_person
        return ~self.wanted & (~self._agrees | declined)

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
        """By draw: the evidence, if every draw that people have begun on turns out right."""
        return self._until(self.free)

    @cached_property
    def cut(self) -> int:
        return self._cut_by(self.evidence)

    def _cut_by(self, wrong: Mask) -> int:
        """A certificate that stands stays as it is, though draws may be erased or hidden by a filter."""
        if self.audit.is_intact and self.audit.cut is not None:
            return self.audit.cut
        return certified_cut(self.audit.test, wrong)

    @cached_property
    def _as_frozen(self) -> Mask:
        """The export would hold the answer that was frozen."""
        return self._agrees | ~(self.audit.by_person | self._by_rank(self.pool.labelled))

    @cached_property
    def covered(self) -> Mask:
        """By row: the open items that the certificate vouches for."""
        covered = np.zeros(len(self.pool.answers), bool)
        covered[self.audit.rows[: self.cut][(self.wanted & self._as_frozen)[: self.cut]]] = True
        return covered

    @cached_property
    def is_refuted(self) -> bool:
        """People have contradicted more of the certified answers than may be wrong."""
        contradicted = self._by_rank(self.pool.complete) & ~self._agrees
        contradicted[self.audit.test.draws[: len(self.evidence)]] = False
        allowed = self.audit.test.allowed
        return int(contradicted[: self.audit.cut or 0].sum()) > allowed

    @cached_property
    def outsiders(self) -> Rows:
        """Open rows that the audit knows nothing of: new ones, and those whose label was taken back."""
        outside = self.open_rows & (self.pool.complete | ~self.pool.labelled)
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
        # Without experts, an answer that contradicts the frozen one takes a second opinion.
        costs = self.free * (1 + self.chances * (self.audit.experts == ()))
        forecast = audit_costs.during_audit(test, self.chances, costs, self.best_case, cut)
        if forecast.reviews < 2 * FIRST_DRAWS:
            return forecast
        return replace(forecast, draws=max(forecast.draws, FIRST_DRAWS - len(self.best_case)))

    @cached_property
    def to_settle(self) -> Rows:
        """Ranks that need another answer whatever the audit goes on to show."""
        needed = ~self._as_frozen
        needed[self.audit.test.draws[: len(self.best_case)]] = True
        needed[self.forecast.cut :] |= self._begun[self.forecast.cut :] & (not self.forecast.draws)
        return np.flatnonzero(needed & self._idle)

    def queue(self) -> list[Offer]:
        """The audit's draws come first, since they show how many of the others are needed."""
        audit, pool, forecast = self.audit, self.pool, self.forecast
        size, waiting = pool.batch_size, self.free.copy()
        waiting[self.to_settle] = False
        reason = "The certificate needs a second opinion on it."
        again = [ask(pool, row, reason) for row in audit.rows[self.to_settle[:size]].tolist()]
        if forecast.draws:
            line = audit.test.draws[waiting[audit.test.draws]]
            drawn = audit.rows[line[: min(size, max(FEWEST_DRAWS, pool.crowds_need, forecast.draws // 2))]]
            reason = "Drawn at random for the audit, which checks the labels."
            return second_opinions.mixed([ask(pool, row, reason, "audit") for row in drawn.tolist()], again)
        ranks = (forecast.cut + np.flatnonzero(waiting[forecast.cut :]))[::-1][:size]
        offers = list(map(self._review, ranks.tolist()))
        later = pool.in_progress | (~pool.embedded & pool.vectors_coming)
        outsiders = self.outsiders[~later[self.outsiders]][: size - len(offers)]
        offers += [ask(pool, row, "The audit does not cover it.") for row in outsiders.tolist()]
        return second_opinions.mixed(offers, again)

    def _review(self, rank: int) -> Offer:
        """Only an expert sees the guess. Anyone else's agreement with it settles the item."""
        audit = self.audit
        offer = ask(self.pool, int(audit.rows[rank]), "Its label is too unsure for the certificate.")
        shown = audit.answers[rank] if audit.experts and not offer.again else None
        return replace(offer, score=float(audit.chances[rank]), prediction=shown)
