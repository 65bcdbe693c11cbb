"""What a goal's step reads besides the pool's arrays and labels. It is read now, not as the job was made."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import sqlalchemy as sa

from nextpick_server.core.sql import bulk_select
from nextpick_server.core.tables import item_states, skips
from nextpick_server.store import goals, machine_labels
from nextpick_server.store import pools as pool_store
from nextpick_server.store.machine_labels import AuditRecord
from nextpick_worker.data.run import Run
from nextpick_worker.data.sampling_groups import Mask


@dataclass(frozen=True)
class GoalState:
    step: int
    memory: dict[str, Any]
    basis: list[int]
    vectors_coming: bool
    incomplete: Mask
    """Has some of its labels."""
    skipped: Mask
    audits: int
    audit: AuditRecord | None
    frozen: list[tuple[Any, ...]]


def is_open(run: Run) -> bool:
    """Whether the pool has a goal that is not known to be reached."""
    with run.db.read() as conn:
        return run.pool.settings.goal is not None and not goals.is_reached(conn, run.pool)


def read(run: Run) -> GoalState:
    pool, state = run.pool, item_states.c
    assert pool.settings.goal is not None

    def mask(query: sa.Select[Any]) -> Mask:
        rows = np.array([key for (key,) in bulk_select(conn, query)], np.int64) - pool.first_key
        return np.isin(np.arange(pool.row_count), rows)

    with run.db.read() as conn:
        # These come first. Whatever changes after them makes the verdict stale, or has it dropped.
        progress, basis = goals.get(conn, pool), goals.basis(conn, pool)
        same_kind = progress is not None and progress.goal["kind"] == pool.settings.goal.kind
        audit = machine_labels.current(conn, pool)
        return GoalState(
            step=progress.step if progress else 0,
            memory=goals.details(conn, pool)[1] if same_kind else {},
            basis=basis,
            vectors_coming=bool(basis[-1]) or pool_store.get(conn, pool.id).version != pool.version,
            incomplete=mask(sa.select(state.key).where(pool.owns(state.key), ~state.complete)),
            skipped=mask(sa.select(skips.c.key).where(pool.owns(skips.c.key))),
            audits=machine_labels.count(conn, pool),
            audit=audit,
            frozen=[] if audit is None else machine_labels.frozen(conn, pool, audit),
        )
