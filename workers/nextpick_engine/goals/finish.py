"""The goal `finish`: train while that is the cheaper way, then audit, then have people label what is left."""

import math
from dataclasses import dataclass, replace

import numpy as np

from nextpick.schemas.goal_figures import AuditFigures, Certificate, FinishFigures, Verdict
from nextpick.schemas.goal_settings import FinishGoal
from nextpick_engine.evaluation.certificate import Test, allowed_errors, risk_of
from nextpick_engine.evaluation.wording import counted, roughly
from nextpick_engine.goals import audit_costs
from nextpick_engine.goals.audit_costs import Forecast
from nextpick_engine.goals.audit_progress import FEWEST_DRAWS, FIRST_DRAWS, AuditProgress
from nextpick_engine.goals.base import (
    Audit,
    Decision,
    GoalInput,
    least_certain,
    without_vectors,
)
from nextpick_engine.goals.calibration import Calibration
from nextpick_engine.pool import Floats, Rows
from nextpick_engine.tasks.base import Numbers
from nextpick_engine.tasks.classification import Classification

SPARE = 0.005
"""The share of the pool that may leave it before a certificate for the rest needs a new audit."""
TRAINING_PRICE = 0.7
"""The labels that remove as many errors by retraining as one does when it only corrects its own item."""
EARLY = 0.3
"""The audit begins once the labels worth spending on training are at most this share of its draws."""
FEWEST_LABELS = 40
FEWEST_LABELS_PER_CLASS = 3
CLEARLY_CHEAPER = 0.7
PATIENCE = 200
"""Training stops for an audit, whatever the model says of itself, after so many labels ÷ `max_error`."""


@dataclass(frozen=True)
class FinishState:
    power: float = 1
    floor: float = 0
    """The calibration that the audits before the present one have shown."""
    audited_at: int = 0
    """The number of training labels when the last audit began."""
    certified_for: float | None = None
    """The `max_error` of the goal that the present audit was last strict enough for."""

    @property
    def calibration(self) -> Calibration:
        return Calibration(self.power, self.floor)


@dataclass(frozen=True)
class _Unanimous:
    """While all labels name one class, Laplace's rule of succession stands in for a model."""

    pool: GoalInput

    def outputs(self, rows: Rows) -> Floats:
        training, count = self.pool.training, len(self.pool.task.classes)
        chances = np.full(count, 1 / (len(training) + 2) / count, np.float32)
        chances[self.pool.answers[training[0]]] = 1 - 1 / (len(training) + 2)
        return np.tile(chances, (len(rows), 1))

    def out_of_fold(self) -> None:
        return None


def decide(goal: FinishGoal, pool: GoalInput, state: FinishState) -> Decision:
    if (audit := pool.audit) is None:
        return _train_or_audit(goal, pool, state)
    progress = AuditProgress(audit, pool, state.calibration)
    allows_it = audit.test.allowed <= allowed_errors(goal.max_error, int(pool.population.sum()))
    # Machine labels stay when items leave the pool. Their certificate then states the larger share.
    has_shrunk = audit.cut is not None and (state.certified_for or 1) <= goal.max_error
    strict_enough = (allows_it or has_shrunk) and audit.confidence >= goal.confidence
    if strict_enough and not _better_to_start_again(goal, progress):
        return _follow(goal, progress, state)
    return _train_or_audit(goal, pool, replace(state, **vars(progress.calibration)))


def _allowed(goal: FinishGoal, pool: GoalInput) -> int:
    return allowed_errors(goal.max_error * (1 - SPARE), int(pool.population.sum()))


def _plan(goal: FinishGoal, pool: GoalInput, chances: Numbers) -> tuple[Test, Forecast]:
    """Of the pool's next audit."""
    number = pool.audits + 1
    # The draws must owe nothing to the model's randomness, nor to those of an earlier audit.
    seed = int(np.random.SeedSequence(pool.step_seed, spawn_key=[number]).generate_state(1)[0])
    risk = risk_of(number, goal.confidence)
    return audit_costs.plan(np.sort(chances), _allowed(goal, pool), risk, TRAINING_PRICE, seed)


def _is_time_to_audit(forecast: Forecast) -> bool:
    """Too late costs less than too early, and a model tends to think too well of itself."""
    return forecast.reviews <= EARLY * forecast.draws


def _train_or_audit(goal: FinishGoal, pool: GoalInput, state: FinishState) -> Decision:
    if not pool.wanted.any():
        return Decision(_finished(goal, pool, None), state, [])
    rows = np.flatnonzero(pool.wanted & pool.embedded & ~pool.labelled)
    unread = int((pool.wanted & ~pool.embedded).sum())
    figures = _figures(goal, pool)
    if not len(rows):
        return _people_only(pool, figures, state)
    labels, seen = len(pool.training), len(pool.task.class_counts(pool.answers[pool.training]))
    can_learn = pool.can_learn(pool.training)
    few_left = labels > 0 and len(rows) <= _allowed(goal, pool)
    too_few = labels < max(FEWEST_LABELS, FEWEST_LABELS_PER_CLASS * seen) and not few_left
    if too_few or not (can_learn or isinstance(pool.task, Classification)):
        message = (
            f"Training the model, which has {counted(labels, 'label')}. It is too early for an estimate."
        )
        return Decision(Verdict(phase="training", message=message, finish=figures), state=state)

    model = pool.fit(pool.training) if can_learn else _Unanimous(pool)
    answers, chances = pool.task.predict(model, rows)
    # What the last audit showed was about a model with fewer labels.
    calibration = Calibration(state.power, state.floor * min(1, state.audited_at / labels))
    corrected = calibration(chances)
    test, forecast = _plan(goal, pool, corrected)
    overdue = labels >= max(2 * state.audited_at, PATIENCE / goal.max_error)
    if (_is_time_to_audit(forecast) or overdue) and not pool.vectors_coming:
        order = np.argsort(chances, kind="stable")
        audit = Audit(pool.audits + 1, test, goal.confidence, rows[order], answers[order], chances[order])
        begun = _follow(
            goal, AuditProgress(audit, pool, calibration), FinishState(**vars(calibration), audited_at=labels)
        )
        return replace(begun, model=model if can_learn else None)

    figures.expected_errors = round(corrected.sum())
    left = None if pool.vectors_coming else roughly(forecast.cost(TRAINING_PRICE) + unread)
    message = (
        f"Training the model. It would get about {roughly(corrected.sum()):,} of the rest wrong, "
        f"and {figures.allowed_errors:,} may be."
    )
    if left is None:
        message += " Items are still being embedded."
    elif figures.expected_errors <= figures.allowed_errors:
        message += " A wider margin makes the audit cheaper."
    verdict = Verdict(phase="training", message=message, labels_left=left, finish=figures)
    return Decision(verdict, shortlist=least_certain(model, rows, chances), state=state)


def _people_only(pool: GoalInput, figures: FinishFigures, state: FinishState) -> Decision:
    if pool.vectors_coming:
        return Decision(
            Verdict(phase="waiting", message="Waiting for the items' vectors.", finish=figures), state, []
        )
    left = int(pool.wanted.sum())
    why = "The model cannot read an item that has no vector. " if figures.without_vector else ""
    message = f"{why}People have {counted(left, 'item')} left to label."
    verdict = Verdict(phase="reviewing", message=message, labels_left=left, finish=figures)
    return Decision(verdict, state, without_vectors(pool))


def _better_to_start_again(goal: FinishGoal, progress: AuditProgress) -> bool:
    """After the model has proved worse than it claimed, many items have come, or the goal was eased."""
    pool, test, forecast = progress.pool, progress.audit.test, progress.forecast
    new = len(progress.outsiders)
    if not pool.vectors_coming:
        new = int(pool.embedded[progress.outsiders].sum())
    known = len(progress.evidence) >= FIRST_DRAWS
    if not (known or new or _allowed(goal, pool) > test.allowed):
        return False
    chances = progress.chances
    if not (new or progress.free.any()):
        return False
    like_the_others = chances[np.linspace(0, test.size - 1, new).astype(np.int64)]
    _, anew = _plan(goal, pool, np.append(chances[progress.free], like_the_others))
    # Retraining pays the more, the more the labels would grow.
    price = TRAINING_PRICE / (1 + anew.reviews / max(1, len(pool.training)))
    return anew.cost(price) + FEWEST_DRAWS < CLEARLY_CHEAPER * (forecast.cost() + new)


def _follow(goal: FinishGoal, progress: AuditProgress, state: FinishState) -> Decision:
    pool, audit, evidence = progress.pool, progress.audit, progress.evidence
    state = replace(state, certified_for=goal.max_error)
    if not (pool.wanted & ~progress.covered).any():
        audit = replace(audit, cut=progress.cut, drawn=len(evidence))
        return Decision(_finished(goal, pool, progress), state, [], audit=audit)
    # Machine labels stay while people label a few new items, but not once their evidence has given way.
    stands = audit.cut is not None and audit.cut <= progress.cut
    audit = replace(audit, cut=audit.cut if stands else None, drawn=len(evidence))
    forecast = progress.forecast
    begun = pool.wanted & (pool.in_progress | pool.labelled)
    begun[progress.outsiders] = False
    left = roughly(max(1, forecast.cost() + len(progress.outsiders) + int(begun.sum())))
    if forecast.draws:
        phase = "auditing"
        so_far = f" Wrong or skipped so far: {int(evidence.sum()):,} of {len(evidence):,}."
        doing = f"Auditing the model on random items.{so_far if len(evidence) else ''}"
    else:
        phase, doing = "reviewing", "People are labelling the last items, which the audit does not cover."
    verdict = Verdict(phase=phase, message=doing, labels_left=left, finish=_figures(goal, pool, progress))
    return Decision(verdict, state, progress.queue(), audit=audit)


def _figures(goal: FinishGoal, pool: GoalInput, progress: AuditProgress | None = None) -> FinishFigures:
    figures = FinishFigures(
        allowed_errors=allowed_errors(goal.max_error, int(pool.population.sum())),
        expected_errors=None,
        skipped=int((pool.population & pool.skipped & ~pool.labelled).sum()),
        without_vector=int((pool.wanted & ~pool.embedded).sum()),
        audit=None,
        certificate=None,
    )
    if progress is not None:
        audit, cut = progress.audit, progress.forecast.cut
        figures.expected_errors = round(progress.chances[:cut][progress.wanted[:cut]].sum())
        figures.audit = AuditFigures(
            number=audit.number,
            risk=audit.test.risk,
            items=audit.test.size,
            labelled=len(progress.evidence),
            wrong=int(progress.evidence.sum()),
        )
    return figures


def _finished(goal: FinishGoal, pool: GoalInput, progress: AuditProgress | None) -> Verdict:
    figures, items = _figures(goal, pool, progress), int(pool.population.sum())
    by_machine = 0 if progress is None else int(progress.covered.sum())
    by_people = int((pool.population & pool.labelled).sum())
    allowed, max_error = figures.allowed_errors, goal.max_error
    if progress is not None and (shown := min(progress.audit.test.allowed, by_machine)) > allowed:
        allowed, max_error = shown, shown / items
    figures.certificate = Certificate(
        max_error=max_error,
        confidence=goal.confidence,
        items=items,
        allowed_errors=allowed,
        machine_labels=by_machine,
        audit=figures.audit and figures.audit.number,
    )
    message = f"Finished. People labelled {counted(by_people, 'item')}"
    if by_machine:
        percent = 100 * max_error if max_error == goal.max_error else math.ceil(1e4 * max_error) / 100
        message += (
            f" ({by_people / items:.0%}), and the model {by_machine:,}. With {100 * goal.confidence:g}% "
            f"confidence, at most {percent:g}% of the pool is labelled otherwise than people "
            "would have."
        )
    else:
        message += ", and the model none."
    if figures.skipped:
        message += f" Skipped, and left without a label: {counted(figures.skipped, 'item')}."
    if max_error > goal.max_error:
        message += (
            f" That is more than {100 * goal.max_error:g}% because items have left the pool. "
            "Withdraw the machine labels to have a new audit."
        )
    outcome = "stopped" if max_error > goal.max_error else "reached"
    return Verdict(state=outcome, phase="done", message=message, labels_left=0, finish=figures)
