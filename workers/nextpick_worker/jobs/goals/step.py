"""One step of a goal: its rule judges the pool, and then the queue is filled."""

from collections.abc import Sequence
from dataclasses import asdict, fields
from functools import partial
from typing import Any

from pydantic import TypeAdapter
from sqlalchemy import Connection

from nextpick.schemas.goal_figures import Verdict
from nextpick_engine.goals import second_opinions
from nextpick_engine.goals.base import GoalInput, Offer
from nextpick_engine.goals.rules import RULES
from nextpick_engine.tasks.base import NO_ANSWER
from nextpick_server.store.pools import PoolRecord
from nextpick_server.work import goals
from nextpick_server.work.job_kind import Outcome, Picked
from nextpick_server.work.rankings import STEP
from nextpick_worker.data import goal_state
from nextpick_worker.data.run import Run
from nextpick_worker.jobs import assessments, mixing, selection
from nextpick_worker.jobs.embedding import warn_of_failure
from nextpick_worker.jobs.goals import stored_audit, stored_search, stored_sources
from nextpick_worker.jobs.learning.session import Session


def run_step(run: Run) -> Outcome:
    goal = run.pool.settings.goal
    assert goal is not None
    with run.monitor.phase("load"):
        warn_of_failure(run)
        stored, session = goal_state.read(run), Session(run, "short")
        scope = selection.scope_of(run)
        known: dict[str, Any] = {
            field.name: getattr(session.pool, field.name) for field in fields(session.pool)
        }
        known["vectors_coming"] = stored.vectors_coming
        pool = GoalInput(
            **known,
            in_progress=scope.in_progress,
            declined=run.reader.incomplete_and_skipped()[1] & session.pool.complete,
            train=session.train,
            tune=session.tune,
            load_sources=partial(stored_sources.load, session),
            item_count=run.pool.item_count,
            crowds_need=STEP.inputs_of(run.job).crowds_need,
            step_seed=run.job.seed,
            search=partial(stored_search.load, session),
            audit=stored_audit.load(run.pool, session.task, stored),
            audits=stored.audits,
        )
    with run.monitor.phase("goal"):
        rule = RULES[goal.kind]
        decision = rule.decide(goal, pool, TypeAdapter(rule.state).validate_python(stored.state))
        store_model = session.storing(decision.model, decision.evaluation)
    if decision.queue is None:
        outcome = selection.rank(run, scope, decision.shortlist, measuring=decision.measuring)
        again = _picked(session, decision.second_opinions, goal.kind)
        outcome.results = second_opinions.mixed(outcome.results[: decision.most_picks], again)
    else:
        outcome = Outcome(_picked(session, decision.queue, goal.kind), run.warnings)
    outcome.diagnostics["goal"] = {"kind": goal.kind, "phase": decision.verdict.phase}
    copies = mixing.undrawn_copies(run, outcome.results)

    def commit(conn: Connection, now: PoolRecord) -> None:
        if goals.is_overtaken(conn, now, run.job, stored.step):
            return
        version = store_model(conn)
        if decision.assessment is not None:
            assessments.store(conn, now, run.pool, session.task, decision.assessment)
        # Under another kind of goal, the last audit and its machine labels stay as they are.
        if decision.verdict.finish is not None:
            version = stored_audit.save(conn, run.pool, session.task, stored, decision, version)
        step = goals.Step(
            basis=stored.basis,
            done_count=run.pool.item_count - run.pool.remaining,
            verdict=_naming(decision.verdict, version),
            state=asdict(decision.state),
        )
        goals.publish(conn, now, run.job, step, outcome.results, scope.kept_rows, copies)

    outcome.commit = commit
    return outcome


def _naming(verdict: Verdict, version: int | None) -> Verdict:
    named = verdict.model_copy(deep=True)
    if figures := named.model or (named.finish and named.finish.certificate):
        figures.model = version
    return named


def _picked(session: Session, queue: Sequence[Offer], kind: str) -> list[Picked]:
    """An item that the holdout has drawn stays the holdout's, whoever asks for it."""
    field = "prediction" if session.run.pool.task.label == "class" else "proposal"
    picks = []
    for offer in queue:
        held_out = session.labels.arms.get(offer.row) == "holdout"
        details: dict[str, Any] = {"explanation": {"reason": offer.reason}, "strategy": offer.sample or kind}
        ask = {"again": offer.again, "prefer": offer.prefer, "experts_only": offer.experts_only}
        if any(ask.values()):
            details["ask"] = ask
        if offer.prediction not in (None, NO_ANSWER) and not held_out:
            details |= {field: session.task.decode(offer.prediction), "predicted_by": "learner"}
        picks.append(Picked(offer.row, offer.score, details, "holdout" if held_out else "active"))
    return picks
