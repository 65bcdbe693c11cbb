"""What a goal's step reads besides the pool's arrays and labels. It is read now, not as the job was made."""

from dataclasses import dataclass
from typing import Any

from nextpick.schemas.goal_figures import Verdict
from nextpick_server.store import goals, machine_labels
from nextpick_server.store import pools as pool_store
from nextpick_server.store.goals import Basis
from nextpick_server.store.machine_labels import AuditRecord
from nextpick_worker.data.run import Run


@dataclass(frozen=True)
class GoalState:
    step: int
    state: dict[str, Any]
    """The rule's own. It is empty once the kind of goal changes."""
    basis: Basis
    vectors_coming: bool
    audits: int
    audit: AuditRecord | None
    is_intact: bool
    frozen: list[tuple[Any, ...]]


def ending(run: Run) -> Verdict | None:
    """If the pool's goal is known to have ended."""
    with run.db.read() as conn:
        return Verdict(**goals.details(conn, run.pool)[0]) if goals.ending(conn, run.pool) else None


def read(run: Run) -> GoalState:
    pool, goal = run.pool, run.pool.settings.goal
    with run.db.read() as conn:
        # These come first. Whatever changes after them makes the verdict stale, or has it dropped.
        progress, basis = goals.get(conn, pool), goals.basis(conn, pool)
        same_kind = progress and goal and progress.goal["kind"] == goal.kind
        audit = machine_labels.current(conn, pool)
        return GoalState(
            step=progress.step if progress else 0,
            state=goals.details(conn, pool)[1] if same_kind else {},
            basis=basis,
            vectors_coming=bool(basis.embedding) or pool_store.get(conn, pool.id).version != pool.version,
            audits=machine_labels.count(conn, pool),
            audit=audit,
            is_intact=audit is not None and machine_labels.is_intact(conn, pool, audit),
            frozen=[] if audit is None else machine_labels.frozen(conn, pool, audit),
        )
