"""The goal `finish`: people answer where that removes most error, then audit, then review what is left."""

import math
from dataclasses import dataclass, replace

import numpy as np

from nextpick.schemas.goal_figures import AuditFigures, Certificate, FinishFigures, Reference, Verdict
from nextpick.schemas.goal_settings import FinishGoal
from nextpick_engine.evaluation.certificate import Test, allowed_errors, risk_of
from nextpick_engine.evaluation.sampling import draw_order, random_keys
from nextpick_engine.evaluation.wording import counted, roughly
from nextpick_engine.goals import audit_costs, label_errors, second_opinions
from nextpick_engine.goals.audit_costs import Forecast
from nextpick_engine.goals.audit_progress import FEWEST_DRAWS, FIRST_DRAWS, AuditProgress
from nextpick_engine.goals.base import Audit, Decision, GoalInput, Offer
from nextpick_engine.goals.calibration import Calibration
from nextpick_engine.goals.label_errors import ErrorEstimates, overturned
from nextpick_engine.goals.shortlist import Shortlist
from nextpick_engine.pool import Numbers

SPARE = 0.005
"""The share of the pool that may leave it before a certificate for the rest needs a new audit."""
TRAINING_PRICE = 0.7
"""The labels that remove as many errors by retraining as one does when it only corrects its own item."""
EARLY = 0.5
"""The audit begins once the labels worth spending on training are at most this share of its draws."""
FEWEST_LABELS = 40
FEWEST_LABELS_PER_CLASS = 3
SHORTLIST = 20_000
CLEARLY_CHEAPER = 0.7
PATIENCE = 200
"""Training stops for an audit, whatever the model says of itself, after so many labels ÷ `max_error`."""
_REFERENCES = {
    "experts": "the experts would have",
    "team": "the team would have after second opinions",
    "first_answers": "people would have",
}


@dataclass(frozen=True)
class FinishState:
    power: float = 1
    floor: float = 0
    """The calibration that the audits before the present one have shown."""
    audited_at: int = 0
    """The number of answers when the last audit began."""
    certified_for: float | None = None
    """The `max_error` of the goal that the present audit was last strict enough for."""
    unseen_share: float = 0
    """What the present audit set aside of the allowance, for errors that the reference shares."""
    items: int = 0
    """How many were within the filter when it began."""

    @property
    def calibration(self) -> Calibration:
        return Calibration(self.power, self.floor)


def decide(goal: FinishGoal, pool: GoalInput, state: FinishState) -> Decision:
    if (audit := pool.audit) is None:
        return _train_or_audit(goal, pool, state)
    # Disputes show who slips, and the model breaks their ties.
    is_disputed = (pool.votes.answers != pool.answers[pool.votes.rows]).any()
    assessment = None
    if is_disputed and audit.cut is None and not audit.experts:
        errors = label_errors.estimate_errors(pool)
        pool, assessment = errors.pool, errors.assessment
    progress = AuditProgress(audit, pool, state.calibration)
    allows_it = audit.test.allowed <= allowed_errors(goal.max_error, int(pool.population.sum()))
    # Machine labels stay when items leave the pool. Their certificate then states the larger share.
    has_shrunk = audit.cut is not None and (state.certified_for or 1) <= goal.max_error
    strict_enough = (allows_it or has_shrunk) and audit.confidence >= goal.confidence
    same_reference = (audit.experts or ()) == pool.votes.expert_names
    stands = strict_enough and same_reference and not progress.is_refuted
    if stands and not _better_to_start_again(goal, progress, state):
        return replace(_follow(goal, progress, state), assessment=assessment)
    anew = _train_or_audit(goal, pool, replace(state, **vars(progress.calibration)))
    supersedes = stands and audit.cut is not None and audit.cut <= progress.cut
    return replace(anew, assessment=anew.assessment or assessment, supersedes=supersedes)


def _allowed(goal: FinishGoal, pool: GoalInput, unseen_share: float = 0) -> int:
    return allowed_errors(goal.max_error * (1 - SPARE) * (1 - unseen_share), int(pool.population.sum()))


def _price(pool: GoalInput) -> float:
    return TRAINING_PRICE if pool.embedded.any() and not pool.sources else 1


def _plan(goal: FinishGoal, pool: GoalInput, chances: Numbers, unseen_share: float) -> tuple[Test, Forecast]:
    """Of the pool's next audit."""
    number = pool.audits + 1
    # The draws must owe nothing to the model's randomness, nor to those of an earlier audit.
    seed = int(np.random.SeedSequence(pool.step_seed, spawn_key=[number]).generate_state(1)[0])
    risk, allowed = risk_of(number, goal.confidence), _allowed(goal, pool, unseen_share)
    return audit_costs.plan(np.sort(chances), allowed, risk, _price(pool), seed)


def _train_or_audit(goal: FinishGoal, pool: GoalInput, state: FinishState) -> Decision:
    if not (pool.wanted | second_opinions.unsettled(pool)).any():
        return Decision(_finished(goal, pool, None), state, [])
    figures, unlabelled = _figures(goal, pool), pool.wanted & ~pool.labelled
    guessable = int((unlabelled & pool.readable).sum())
    if not guessable and pool.wanted.any():
        return _people_only(pool, figures, state)
    if guessable and (start := _first_labels(goal, pool, figures, state, guessable)):
        return start

    errors = label_errors.estimate_errors(pool)
    pool, answers = errors.pool, len(pool.votes.rows)
    if not len(errors.rows):
        verdict = Verdict(phase="training", message="Training the model.", finish=figures)
        if not pool.wanted.any():
            return Decision(_finished(goal, pool, None), state, [], assessment=errors.assessment)
        return Decision(verdict, state, assessment=errors.assessment)
    # What the last audit showed was about a model with fewer labels.
    calibration = Calibration(state.power, state.floor * min(1, state.audited_at / answers))
    corrected, unseen_share = calibration(errors.chances), errors.unseen_share(figures.allowed_errors)
    test, forecast = _plan(goal, pool, corrected, unseen_share)
    overdue = forecast.reviews > answers >= max(2 * state.audited_at, PATIENCE / goal.max_error)
    if (forecast.reviews <= EARLY * forecast.draws or overdue) and not pool.vectors_coming:
        if (unlabelled & ~pool.readable).any():
            return replace(_people_only(pool, figures, state), assessment=errors.assessment)
        if first := _first_checks(errors, figures):
            message = "An expert checks the least sure labels, to learn how far the rest can be trusted."
            verdict = Verdict(phase="training", message=message, finish=figures)
            offers = [second_opinions.ask(pool, row, message) for row in first if not pool.in_progress[row]]
            return Decision(verdict, state, offers, assessment=errors.assessment)
        frozen = errors.rows, errors.answers, errors.chances, pool.labelled[errors.rows]
        audit = Audit(pool.audits + 1, test, goal.confidence, *frozen, pool.votes.expert_names)
        state = FinishState(
            **vars(calibration),
            audited_at=answers,
            unseen_share=unseen_share,
            items=int(pool.population.sum()),
        )
        begun = _follow(goal, AuditProgress(audit, pool, calibration), state)
        return replace(begun, model=errors.model, assessment=errors.assessment)

    figures.expected_errors = round(corrected.sum())
    left = None if pool.vectors_coming else roughly(forecast.cost(_price(pool)) + figures.without_vector)
    message = (
        f"Training the model. If the work ended now, about {roughly(corrected.sum()):,} labels would be "
        f"wrong. The goal allows {figures.allowed_errors:,}."
    )
    if left is None:
        message += " Items are still being embedded."
    elif figures.expected_errors <= figures.allowed_errors:
        message += " A wider margin makes the audit cheaper."
    verdict = Verdict(phase="training", message=message, labels_left=left, finish=figures)
    return _with_queue(Decision(verdict, state, assessment=errors.assessment), errors, forecast)


def _first_labels(
    goal: FinishGoal, pool: GoalInput, figures: FinishFigures, state: FinishState, guessable: int
) -> Decision | None:
    """None once there are enough to weigh the sources by."""
    labels, seen = int(pool.labelled.sum()), len(pool.task.class_counts(pool.answers[pool.training]))
    enough = FEWEST_LABELS
    if not pool.sources:
        labels, enough = len(pool.training), max(enough, FEWEST_LABELS_PER_CLASS * seen)
    can_guess = pool.sources or pool.task.has_one_class or pool.can_learn(pool.training)
    if can_guess and (labels >= enough or (labels and guessable <= _allowed(goal, pool))):
        return None
    message = f"Training the model, which has {counted(labels, 'label')}. It is too early for an estimate."
    verdict = Verdict(phase="training", message=message, finish=figures)
    if (pool.wanted & pool.embedded).any():
        return Decision(verdict, state)
    free, keys = (
        pool.wanted & ~pool.labelled & ~pool.in_progress,
        random_keys(pool.seed, "order", len(pool.answers)),
    )
    count = min(pool.batch_size, max(FEWEST_DRAWS, pool.crowds_need, enough - labels))
    rows = draw_order(keys, free & pool.readable, count)
    reason = "Drawn at random, to learn how far the suggestions can be trusted."
    return Decision(verdict, state, [Offer(row, reason) for row in rows.tolist()])


def _first_checks(errors: ErrorEstimates, figures: FinishFigures) -> list[int]:
    """An audit that began on the team's word alone would often be wasted, with its share of the risk."""
    pool = errors.pool
    unchecked, missing = errors.rows[pool.labelled[errors.rows]], FEWEST_LABELS - len(overturned(pool.votes))
    if not pool.votes.expert_names or missing <= 0 or len(unchecked) <= figures.allowed_errors:
        return []
    return list(unchecked[::-1][:missing].tolist())


def _with_queue(decision: Decision, errors: ErrorEstimates, forecast: Forecast) -> Decision:
    """Adds the queue: of the items that the audit could not cover, those where an answer gains most."""
    pool = errors.pool
    # A first answer may itself be a slip, which then needs a second.
    gains = errors.chances * np.where(pool.labelled[errors.rows], 1, max(0.5, 1 - 2 * errors.slip_rate))
    rows = errors.rows[np.argsort(-gains, kind="stable")]
    rows = rows[~pool.in_progress[rows]][: max(FEWEST_DRAWS, pool.crowds_need, forecast.reviews)]
    best, new = rows[: pool.batch_size], rows[~pool.labelled[rows]][:SHORTLIST]
    again = second_opinions.ask_anyone(pool, best[pool.labelled[best]])
    wanted = len(best) - len(again)
    if errors.model is not None and wanted and (pool.embedded & ~pool.held_out)[new].sum() > wanted:
        new, shortlist = np.sort(new[pool.embedded[new]]), None
        if isinstance(errors.model.outputs(new[:1]), np.ndarray):
            shortlist = Shortlist(new, errors.model.outputs(new))
        return replace(decision, shortlist=shortlist, second_opinions=again, most_picks=wanted)
    guesses = pool.answers.copy()
    guesses[errors.rows] = errors.answers
    reason = "Its label is among the likeliest to be wrong."
    offers = [Offer(row, reason, prediction=guesses[row]) for row in new[:wanted].tolist()]
    return replace(decision, queue=second_opinions.mixed(offers, again))


def _people_only(pool: GoalInput, figures: FinishFigures, state: FinishState) -> Decision:
    if pool.vectors_coming:
        return Decision(
            Verdict(phase="waiting", message="Waiting for the items' vectors.", finish=figures), state, []
        )
    left = figures.without_vector or int(pool.wanted.sum())
    why = "No model can read an item that has no vector or suggestion. " if figures.without_vector else ""
    message = f"{why}People have {counted(left, 'item')} left to label."
    verdict = Verdict(phase="reviewing", message=message, labels_left=left, finish=figures)
    rows = np.flatnonzero(pool.wanted & ~pool.readable & ~pool.in_progress & ~pool.labelled)
    reason = "It has no vector or suggestion, so only a person can label it."
    return Decision(verdict, state, [Offer(row, reason) for row in rows[: pool.batch_size].tolist()])


def _better_to_start_again(goal: FinishGoal, progress: AuditProgress, state: FinishState) -> bool:
    """After the labels have proved worse than they seemed, many items have come, or the goal was eased."""
    pool, test, forecast = progress.pool, progress.audit.test, progress.forecast
    new = len(progress.outsiders)
    if not pool.vectors_coming:
        new = int((pool.readable | pool.labelled)[progress.outsiders].sum())
    known = len(progress.evidence) >= FIRST_DRAWS
    if not (known or new or _allowed(goal, pool, state.unseen_share) > test.allowed):
        return False
    chances = progress.chances
    if not (new or (forecast.cost() and progress.free.any())):
        return False
    like_the_others = chances[np.linspace(0, test.size - 1, new).astype(np.int64)]
    _, anew = _plan(goal, pool, np.append(chances[progress.free], like_the_others), state.unseen_share)
    # Retraining pays the more, the more the answers would grow.
    price = _price(pool) / (1 + anew.reviews / max(1, len(pool.votes.rows))) if pool.embedded.any() else 1
    return anew.cost(price) + FEWEST_DRAWS < CLEARLY_CHEAPER * (forecast.cost() + new)


def _follow(goal: FinishGoal, progress: AuditProgress, state: FinishState) -> Decision:
    pool, audit, evidence = progress.pool, progress.audit, progress.evidence
    state = replace(state, certified_for=goal.max_error)
    drawn = audit.drawn if audit.is_intact else len(evidence)
    if not (progress.open_rows & ~progress.covered).any():
        audit = replace(audit, cut=progress.cut, drawn=drawn)
        return Decision(_finished(goal, pool, progress, state.items), state, [], audit=audit)
    # Machine labels stay while people label a few new items, but not once their evidence has given way.
    stands = audit.cut is not None and audit.cut <= progress.cut
    audit = replace(audit, cut=audit.cut if stands else None, drawn=drawn)
    forecast = progress.forecast
    begun = pool.wanted & (pool.in_progress | pool.labelled)
    begun[progress.outsiders] = False
    left = roughly(
        max(1, forecast.cost() + len(progress.outsiders) + len(progress.to_settle) + int(begun.sum()))
    )
    if forecast.draws:
        phase = "auditing"
        so_far = f" Wrong or skipped so far: {int(evidence.sum()):,} of {len(evidence):,}."
        doing = f"Auditing the labels on random items.{so_far if len(evidence) else ''}"
    else:
        phase, doing = "reviewing", "People are labelling the last items, which the audit does not cover."
    verdict = Verdict(phase=phase, message=doing, labels_left=left, finish=_figures(goal, pool, progress))
    return Decision(verdict, state, progress.queue(), audit=audit)


def _figures(goal: FinishGoal, pool: GoalInput, progress: AuditProgress | None = None) -> FinishFigures:
    figures = FinishFigures(
        allowed_errors=allowed_errors(goal.max_error, int(pool.population.sum())),
        expected_errors=None,
        skipped=int((pool.population & pool.skipped & ~pool.labelled).sum()),
        without_vector=int((pool.wanted & ~pool.labelled & ~pool.readable).sum()),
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


def _finished(goal: FinishGoal, pool: GoalInput, progress: AuditProgress | None, audited: int = 0) -> Verdict:
    figures, within = _figures(goal, pool, progress), int(pool.population.sum())
    # Items that a later filter hides keep their labels, so the certificate is still about them.
    items = max(within, min(audited, pool.item_count))
    covered = pool.wanted & False if progress is None else progress.covered
    by_machine, experts = int((covered & ~pool.labelled).sum()), pool.votes.expert_names
    reference: Reference = "experts" if experts else "team"
    if progress is not None and progress.audit.experts is None:
        reference = "first_answers"
    by_people = int((pool.population & pool.labelled).sum())
    allowed, max_error = allowed_errors(goal.max_error, items), goal.max_error
    if progress is not None and (shown := min(progress.audit.test.allowed, int(covered.sum()))) > allowed:
        allowed, max_error = shown, shown / items
    figures.certificate = Certificate(
        max_error=max_error,
        confidence=goal.confidence,
        items=items,
        allowed_errors=allowed,
        machine_labels=by_machine,
        reference=reference,
        audit=figures.audit and figures.audit.number,
    )
    message = f"Finished. People labelled {counted(by_people, 'item')}"
    message += (
        f" ({by_people / within:.0%}), and the model {by_machine:,}."
        if by_machine
        else ", and the model none."
    )
    if covered.any():
        percent = 100 * max_error if max_error == goal.max_error else math.ceil(1e4 * max_error) / 100
        message += (
            f" With {100 * goal.confidence:g}% confidence, at most {percent:g}% of the pool is labelled "
            f"otherwise than {_REFERENCES[reference]}."
        )
    if unchecked := int((pool.population & pool.declined & ~pool.votes.settled(pool.answers)).sum()):
        message += f" Left out of that, since a second opinion was skipped: {counted(unchecked, 'label')}."
    if figures.skipped:
        message += f" Skipped, and left without a label: {counted(figures.skipped, 'item')}."
    if max_error > goal.max_error:
        message += (
            f" That is more than {100 * goal.max_error:g}% because items have left the pool. "
            "Withdraw the machine labels to have a new audit."
        )
    outcome = "stopped" if max_error > goal.max_error else "reached"
    return Verdict(state=outcome, phase="done", message=message, labels_left=0, finish=figures)
