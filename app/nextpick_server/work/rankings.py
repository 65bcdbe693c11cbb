"""The jobs that rank items, and how their picks reach the annotators' queue."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import Connection

from nextpick.schemas.goal_settings import ModelGoal
from nextpick_server.store import embedding_runs as run_store
from nextpick_server.store import jobs as job_store
from nextpick_server.store import picks as pick_store
from nextpick_server.store import pools as pool_store
from nextpick_server.store import ranking
from nextpick_server.store.jobs import JobRecord
from nextpick_server.store.pools import PoolRecord
from nextpick_server.work.job_kind import Inputs, JobKind, Picked, is_heavy_pool


@dataclass(frozen=True)
class SelectInputs(Inputs):
    pending: list[int] = field(default_factory=list)
    """The rows that annotators hold or have begun."""
    only: list[int] | None = None
    """The rows that may be picked, if the caller named any."""
    crowds_need: int = 0
    """How many items those at work are likely to take before this ranking is replaced."""


@dataclass(frozen=True)
class SimilarInputs(Inputs):
    examples: list[int] = field(default_factory=list)
    texts: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class AskInputs(Inputs):
    source: str = ""


def _can_select(conn: Connection, pool: PoolRecord, strategy: str | None, trigger: str) -> bool:
    blind = strategy is None or not run_store.uses_embeddings(strategy)
    return blind or run_store.is_ready(conn, pool, trigger, ranks=True)


def all_embedded(conn: Connection, pool: PoolRecord, strategy: str | None, trigger: str) -> bool:
    """For a job whose answer would be wrong without the items that are still being embedded."""
    return run_store.is_ready(conn, pool, "request")


def some_embedded(conn: Connection, pool: PoolRecord, strategy: str | None, trigger: str) -> bool:
    return run_store.is_ready(conn, pool, "auto")


def _is_heavy_step(pool: PoolRecord, _: SelectInputs) -> bool:
    """The goal `model` may tune the encoder."""
    return is_heavy_pool(pool) or isinstance(pool.settings.goal, ModelGoal)


SELECT = JobKind("select", "selection:run_selection", SelectInputs, is_ready=_can_select)
STEP = JobKind("goal", "goals.step:run_step", SelectInputs, is_ready=_can_select, is_heavy=_is_heavy_step)
SIMILAR = JobKind("similar", "similar:run_similar", SimilarInputs, is_ready=all_embedded)
ASK = JobKind("ask", "asking:run_asking", AskInputs, is_ready=all_embedded)
"""Picks the items to ask a source of suggestions about."""


def kind_of_ranking(
    pool: PoolRecord, strategy: str, filter: Mapping[str, Any] | None, only: Sequence[int] | None
) -> JobKind[SelectInputs]:
    """A caller's job with a strategy, filter or ids of its own only ranks, as in a pool without a goal."""
    settings = pool.settings
    is_plain = strategy == settings.strategy and filter == settings.model_dump()["filter"] and only is None
    return STEP if settings.goal and is_plain else SELECT


def is_ranking_queued(conn: Connection, pool: PoolRecord) -> bool:
    last = job_store.latest_ranking(conn, pool.id)
    return last is not None and last.state == "queued"


def go_live(
    conn: Connection,
    pool: PoolRecord,
    job: JobRecord,
    picks: Sequence[Picked],
    kept_rows: Sequence[int],
    copies: Sequence[int] = (),
) -> None:
    """Serve a job's ranking, unless that of a later job is being served already.

    `copies` are rows that join the holdout unoffered, since it has drawn one of their copies.
    """
    pick_store.hold_out(conn, _entries(pool, job, [Picked(row, 0, {}, "holdout") for row in copies]))
    if pool.live_job is not None and pool.live_job > job.seq:
        # Its results can still be read and labelled, so its holdout must not be trained on.
        drawn = {key: pick for key, pick in _entries(pool, job, picks).items() if pick["arm"] == "holdout"}
        pick_store.record(conn, drawn)
        return
    pool_store.save(conn, pool, live_job=job.seq, round=pool.round + 1)
    kept = [pool.first_key + row for row in kept_rows]
    ranking.publish(conn, pool, _entries(pool, job, picks), kept, job.label_version)


def put_first(conn: Connection, pool: PoolRecord, job: JobRecord, picks: Sequence[Picked]) -> None:
    ranking.put_first(conn, pool, _entries(pool, job, picks), job.label_version)


def _entries(pool: PoolRecord, job: JobRecord, picks: Sequence[Picked]) -> dict[int, dict[str, Any]]:
    common = {"job": job.id, "strategy": job.strategy or job.kind, "round": pool.round}
    return {
        pool.first_key + picked.row: {"arm": picked.arm, "rank": rank, "score": picked.score}
        | common
        | picked.details
        for rank, picked in enumerate(picks, 1)
    }
