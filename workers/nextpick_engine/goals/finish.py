"""The goal `finish`: train while that is the cheaper way, then audit, then have people label what is left."""

from dataclasses import dataclass, replace

import numpy as np

from nextpick.schemas.goal_figures import AuditFigures, Certificate, FinishFigures, Verdict
from nextpick.schemas.goal_settings import FinishGoal
from nextpick_engine.pool import Floats, Rows
from nextpick_worker.jobs.goals import audit_costs
from nextpick_worker.jobs.goals.audit_costs import Forecast
from nextpick_worker.jobs.goals.auditing import FEWEST_DRAWS, FIRST_DRAWS, Standing
from nextpick_worker.jobs.goals.calibration import Calibration
from nextpick_worker.jobs.goals.certificate import Numbers, Test, allowed_errors, risk_of
from nextpick_worker.jobs.goals.situation import (
    Audit,
    Decision,
    Situation,
    counted,
    likeliest,
    most_doubted,
    roughly,
    without_vectors,
)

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
class Memory:
    power: float = 1
    floor: float = 0
    """The calibration that the audits before the present one have shown."""
    audited_at: int = 0
    """The number of training labels when the last audit began."""

    @property
    def calibration(self) -> Calibration:
        return Calibration(self.power, self.floor)


@dataclass(frozen=True)
class _Unanimous:
    """While all labels name one class, Laplace's rule of succession stands in for a model."""

    situation: Situation

    def probabilities(self, rows: Rows) -> Floats:
        training, count = self.situation.training, len(self.situation.classes)
        chances = np.full(count, 1 / (len(training) + 2) / count, np.float32)
        chances[self.situation.answers[training[0]]] = 1 - 1 / (len(training) + 2)
        return np.tile(chances, (len(rows), 1))


def decide(goal: FinishGoal, situation: Situation) -> Decision:
    memory, audit = Memory(**situation.memory), situation.audit
    if audit is None:
        return _train_or_audit(goal, situation, memory)
    standing = Standing(audit, situation, memory.calibration)
    allowed = allowed_errors(goal.max_error, int(situation.population.sum()))
    strict_enough = audit.test.allowed <= allowed and audit.confidence >= goal.confidence
    if strict_enough and not _better_to_start_again(goal, standing):
        return _follow(goal, standing, memory)
    return _train_or_audit(goal, situation, replace(memory, **vars(standing.calibration)))


def _allowed(goal: FinishGoal, situation: Situation) -> int:
    return allowed_errors(goal.max_error * (1 - SPARE), int(situation.population.sum()))


def _plan(goal: FinishGoal, situation: Situation, chances: Numbers) -> tuple[Test, Forecast]:
    """Of the pool's next audit."""
    number = situation.audits + 1
    # The draws must owe nothing to the model's randomness, nor to those of an earlier audit.
    seed = int(np.random.SeedSequence(situation.seed, spawn_key=[number]).generate_state(1)[0])
    risk = risk_of(number, goal.confidence)
    return audit_costs.plan(np.sort(chances), _allowed(goal, situation), risk, TRAINING_PRICE, seed)


def _is_time_to_audit(forecast: Forecast) -> bool:
    """Too late costs less than too early, and a model tends to think too well of itself."""
    return forecast.reviews <= EARLY * forecast.draws


def _train_or_audit(goal: FinishGoal, situation: Situation, memory: Memory) -> Decision:
    if not situation.wanted.any():
        return Decision(_reached(goal, situation, None), [], memory=vars(memory))
    rows = np.flatnonzero(situation.wanted & situation.embedded & (situation.answers < 0))
    unread = int((situation.wanted & ~situation.embedded).sum())
    figures = _figures(goal, situation)
    if not len(rows):
        return replace(_people_only(situation, figures), memory=vars(memory))
    labels, seen = len(situation.training), len(np.unique(situation.answers[situation.training]))
    few_left = labels > 0 and len(rows) <= _allowed(goal, situation)
    if labels < max(FEWEST_LABELS, FEWEST_LABELS_PER_CLASS * seen) and not few_left:
        message = (
            f"Training the model, which has {counted(labels, 'label')}. It is too early for an estimate."
        )
        return Decision(Verdict(phase="training", message=message, finish=figures), memory=vars(memory))

    model = situation.learn(situation.training) if seen > 1 else _Unanimous(situation)
    answers, chances = likeliest(model, rows, len(situation.classes))
    # What the last audit showed was about a model with fewer labels.
    calibration = Calibration(memory.power, memory.floor * min(1, memory.audited_at / labels))
    corrected = calibration(chances)
    test, forecast = _plan(goal, situation, corrected)
    overdue = labels >= max(2 * memory.audited_at, PATIENCE / goal.max_error)
    if (_is_time_to_audit(forecast) or overdue) and not situation.vectors_coming:
        order = np.argsort(chances, kind="stable")
        audit = Audit(
            situation.audits + 1, test, goal.confidence, rows[order], answers[order], chances[order]
        )
        begun = _follow(
            goal, Standing(audit, situation, calibration), Memory(**vars(calibration), audited_at=labels)
        )
        return replace(begun, model=model)

    figures.expected_errors = round(corrected.sum())
    left = None if situation.vectors_coming else roughly(forecast.cost(TRAINING_PRICE) + unread)
    message = (
        f"Training the model. It would get about {roughly(corrected.sum()):,} of the rest wrong, "
        f"and {figures.allowed_errors:,} may be."
    )
    if left is None:
        message += " Items are still being embedded."
    elif figures.expected_errors <= figures.allowed_errors:
        message += " A wider margin makes the audit cheaper."
    verdict = Verdict(phase="training", message=message, labels_left=left, finish=figures)
    return Decision(verdict, shortlist=most_doubted(model, rows, chances), memory=vars(memory))


def _people_only(situation: Situation, figures: FinishFigures) -> Decision:
    if situation.vectors_coming:
        return Decision(
            Verdict(phase="waiting", message="Waiting for the items' vectors.", finish=figures), []
        )
    left = int(situation.wanted.sum())
    why = "The model cannot read an item that has no vector. " if figures.without_vector else ""
    message = f"{why}People have {counted(left, 'item')} left to label."
    verdict = Verdict(phase="reviewing", message=message, labels_left=left, finish=figures)
    return Decision(verdict, without_vectors(situation))


def _better_to_start_again(goal: FinishGoal, standing: Standing) -> bool:
    """After the model has proved worse than it claimed, many items have come, or the goal was eased."""
    situation, test, forecast = standing.situation, standing.audit.test, standing.forecast
    new = len(standing.outsiders)
    if not situation.vectors_coming:
        new = int(situation.embedded[standing.outsiders].sum())
    known = len(standing.evidence) >= FIRST_DRAWS
    if not (known or new or _allowed(goal, situation) > test.allowed):
        return False
    chances = standing.chances
    if not (new or standing.free.any()):
        return False
    like_the_others = chances[np.linspace(0, test.size - 1, new).astype(np.int64)]
    _, anew = _plan(goal, situation, np.append(chances[standing.free], like_the_others))
    # Retraining pays the more, the more the labels would grow.
    price = TRAINING_PRICE / (1 + anew.reviews / max(1, len(situation.training)))
    return anew.cost(price) + FEWEST_DRAWS < CLEARLY_CHEAPER * (forecast.cost() + new)


def _follow(goal: FinishGoal, standing: Standing, memory: Memory) -> Decision:
    situation, audit, evidence = standing.situation, standing.audit, standing.evidence
    if not (situation.wanted & ~standing.covered).any():
        audit = replace(audit, cut=standing.cut, drawn=len(evidence))
        return Decision(_reached(goal, situation, standing), [], memory=vars(memory), audit=audit)
    # Machine labels stay while people label a few new items, but not once their evidence has given way.
    stands = audit.cut is not None and audit.cut <= standing.cut
    audit = replace(audit, cut=audit.cut if stands else None, drawn=len(evidence))
    forecast = standing.forecast
    begun = situation.wanted & (situation.in_progress | (situation.answers >= 0))
    begun[standing.outsiders] = False
    left = roughly(max(1, forecast.cost() + len(standing.outsiders) + int(begun.sum())))
    if forecast.draws:
        phase = "auditing"
        so_far = f" Wrong or skipped so far: {int(evidence.sum()):,} of {len(evidence):,}."
        doing = f"Auditing the model on random items.{so_far if len(evidence) else ''}"
    else:
        phase, doing = "reviewing", "People are labelling the last items, which the audit does not cover."
    verdict = Verdict(
        phase=phase, message=doing, labels_left=left, finish=_figures(goal, situation, standing)
    )
    return Decision(verdict, standing.queue(), memory=vars(memory), audit=audit)


def _figures(goal: FinishGoal, situation: Situation, standing: Standing | None = None) -> FinishFigures:
    figures = FinishFigures(
        allowed_errors=allowed_errors(goal.max_error, int(situation.population.sum())),
        expected_errors=None,
        skipped=int((situation.population & situation.skipped & (situation.answers < 0)).sum()),
        without_vector=int((situation.wanted & ~situation.embedded).sum()),
        audit=None,
        certificate=None,
    )
    if standing is not None:
        audit, cut = standing.audit, standing.forecast.cut
        figures.expected_errors = round(standing.chances[:cut][standing.wanted[:cut]].sum())
        figures.audit = AuditFigures(
            number=audit.number,
            risk=audit.test.risk,
            items=audit.test.size,
            labelled=len(standing.evidence),
            wrong=int(standing.evidence.sum()),
        )
    return figures


def _reached(goal: FinishGoal, situation: Situation, standing: Standing | None) -> Verdict:
    figures, items = _figures(goal, situation, standing), int(situation.population.sum())
    by_machine = 0 if standing is None else int(standing.covered.sum())
    by_people = int((situation.population & (situation.answers >= 0)).sum())
    figures.certificate = Certificate(
        max_error=goal.max_error,
        confidence=goal.confidence,
        items=items,
        allowed_errors=figures.allowed_errors,
        machine_labels=by_machine,
        audit=figures.audit and figures.audit.number,
    )
    message = f"Finished. People labelled {counted(by_people, 'item')}"
    if by_machine:
        message += (
            f" ({by_people / items:.0%}), and the model {by_machine:,}. With {100 * goal.confidence:g}% "
            f"confidence, at most {100 * goal.max_error:g}% of the pool is labelled otherwise than people "
            "would have."
        )
    else:
        message += ", and the model none."
    if figures.skipped:
        message += f" Skipped, and left without a label: {counted(figures.skipped, 'item')}."
    return Verdict(state="reached", phase="done", message=message, labels_left=0, finish=figures)
