"""Starts, shows and cancels jobs."""

from typing import Any

import sqlalchemy as sa
from sqlalchemy import ColumnElement, Connection

from nextpick.schemas.fields import MAX_BATCH, Page, Paging
from nextpick.schemas.jobs import Job, JobFilters, JobIn, JobsQuery, Result, Timings
from nextpick_server.core.errors import Conflict, NotFound
from nextpick_server.core.sql import Now
from nextpick_server.core.tables import items, jobs, pools, results
from nextpick_server.store import items as item_store
from nextpick_server.store import jobs as job_store
from nextpick_server.store import pools as pool_store
from nextpick_server.store import ranking
from nextpick_server.store.keys import Caller
from nextpick_server.store.paging import read_page
from nextpick_server.store.pools import PoolRecord
from nextpick_server.work import lifecycle
from nextpick_server.work.parts import PASS
from nextpick_server.work.rankings import SELECT, SelectInputs, kind_of_ranking
from nextpick_server.work.strategies import resolve_params

WITH_POOL = jobs.join(
    pools, (pools.c.id == jobs.c.pool_id) & pools.c.name.is_not(None) & (jobs.c.kind != PASS.name)
)
_JOBS = sa.select(*job_store.SUMMARY, pools.c.name.label("pool"), Now().label("now")).select_from(WITH_POOL)
_ONE = _JOBS.where(jobs.c.id == sa.bindparam("id"))
_Row = sa.Row[*tuple[Any, ...]]
# Times are shown to the microsecond, and a job's own time must find it.
_ROUNDING = 6e-7


def create(conn: Connection, pool: PoolRecord, body: JobIn) -> str:
    settings = pool.settings
    strategy = body.strategy or settings.strategy
    inherited = settings.params if strategy == settings.strategy else {}
    params = resolve_params(strategy, inherited | (body.params or {}), settings.task)
    keys = None if body.ids is None else item_store.require_keys(conn, pool, body.ids, "ids")
    filter = (settings if body.filter is None else body).model_dump(include={"filter"})["filter"]
    return kind_of_ranking(pool, strategy, filter, keys).enqueue(
        conn,
        pool,
        SelectInputs(ranking.in_progress(conn, pool), keys and [key - pool.first_key for key in keys]),
        strategy=strategy,
        params=params,
        batch_size=body.batch_size
        or (MAX_BATCH if (body.params or {}).get("budget") else settings.batch_size),
        seed=body.seed,
        filter=filter,
        queue=body.queue,
    )


def find(conn: Connection, job_id: str, caller: Caller) -> _Row:
    """Another pool's job does not exist, as far as a key tied to pools can tell."""
    row = conn.execute(_ONE, {"id": job_id}).first()
    if row is None or not caller.may_see(row.pool):
        raise NotFound("job_not_found", f"There is no job {job_id!r}.")
    return row


def get(conn: Connection, job_id: str, caller: Caller) -> Job:
    return describe(find(conn, job_id, caller))


def describe(row: _Row) -> Job:
    end = row.finished_at or row.now
    started = None if row.state == "queued" else row.started_at
    timings = Timings(
        queued_seconds=max(0, (started or end) - row.created_at),
        run_seconds=started and max(0, end - started),
        phases=row.phases or {},
    )
    notes = {"warnings": row.warnings or [], "diagnostics": row.diagnostics or {}}
    return Job(**row._asdict() | notes, timings=timings)


def matching(filters: JobFilters, caller: Caller) -> list[ColumnElement[bool]]:
    """Conditions on `WITH_POOL`."""
    equal = {
        pools.c.name: filters.pool,
        jobs.c.state: filters.state,
        jobs.c.strategy: filters.strategy,
        jobs.c.kind: None if filters.kind == SELECT.name else filters.kind,
    }
    where = [column == value for column, value in equal.items() if value is not None]
    if filters.kind == SELECT.name:
        where.append(job_store.ranks(jobs.c.kind))
    if filters.pool is not None:
        caller.need_pool(filters.pool)
    if caller.pools is not None:
        where.append(pools.c.name.in_(caller.pools))
    if filters.since is not None:
        where.append(jobs.c.created_at >= filters.since.timestamp() - _ROUNDING)
    if filters.until is not None:
        where.append(jobs.c.created_at < filters.until.timestamp() - _ROUNDING)
    return where


def list_jobs(conn: Connection, query: JobsQuery, caller: Caller) -> Page[Job]:
    select = _JOBS.where(*matching(query, caller))
    rows, cursor = read_page(conn, select, jobs.c.seq, query, descending=True)
    return Page(data=[describe(row) for row in rows], next_cursor=cursor)


def list_results(conn: Connection, job_id: str, paging: Paging, caller: Caller) -> Page[Result]:
    job = find(conn, job_id, caller)
    if job.state != "succeeded":
        cause = f" {job.error}" if job.error else ""
        raise Conflict("no_results", f"The job has no results: its state is {job.state}.{cause}")
    if job.pruned:
        raise NotFound("results_removed", "The job's results have made way for those of newer jobs.")
    select = sa.select(items.c.id, results).join(items, items.c.key == results.c.key)
    rows, cursor = read_page(conn, select.where(results.c.job_seq == job.seq), results.c.rank, paging)
    # Examples are stored by their keys, since an id would outlive its item's erasure.
    ids = item_store.find_ids(conn, {key for row in rows for key in row.details.get("examples", ())})
    page = []
    for row in rows:
        details = dict(row.details)
        if "examples" in details:
            details["examples"] = [ids[key] for key in details["examples"] if key in ids]
        page.append(Result(id=row.id, rank=row.rank, score=row.score, **details))
    return Page(data=page, next_cursor=cursor)


def cancel(conn: Connection, job_id: str, caller: Caller) -> Job:
    """A job that has ended stays as it is."""
    job = find(conn, job_id, caller)
    pool = pool_store.get(conn, job.pool_id, lock=True)
    lifecycle.end(conn, pool, (jobs.c.seq == job.seq) & jobs.c.state.in_(job_store.ACTIVE), "cancelled")
    return get(conn, job_id, caller)
