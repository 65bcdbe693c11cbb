"""One selection by the service's own code, in this process and on a database that is thrown away."""

import logging
import re
import tempfile
import threading
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import ValidationError

from nextpick.formats.batch import Batch, Column
from nextpick.formats.column_kinds import fit_encoding
from nextpick.formats.limits import items_per_batch
from nextpick.schemas.fields import MAX_BATCH, Paging
from nextpick.schemas.jobs import JobIn, Result
from nextpick.schemas.pools import PoolIn
from nextpick.schemas.snapshots import Mode, SnapshotQuery
from nextpick_server.api.jobs import service as jobs
from nextpick_server.api.pools import service as pools
from nextpick_server.api.snapshots import service as snapshots
from nextpick_server.core import schema, threads
from nextpick_server.core.db import Database
from nextpick_server.core.settings import Settings
from nextpick_server.store import pools as pool_store
from nextpick_server.store.keys import LOCAL_USER
from nextpick_server.work.strategies import resolve_params
from nextpick_tools.cli.output import (
    NOTHING_TO_GO_BY,
    Failure,
    Update,
    counted,
    note_columns,
    warn,
    warn_of_skipped,
)

_POOL = "file"
_NEVER = 1e9


def pick(
    batches: Iterator[Batch],
    source: Path,
    pool: PoolIn,
    request: JobIn,
    model: str | None,
    device: str,
    update: Update,
) -> list[Result]:
    # What the worker would log comes back as the job's error.
    logging.getLogger("nextpick_worker").addHandler(logging.NullHandler())
    with tempfile.TemporaryDirectory(prefix="nextpick-") as folder:
        # Nothing from the environment applies: it may name a production database.
        settings = Settings.model_construct(
            data_dir=Path(folder), job_timeout_seconds=_NEVER, job_lease_seconds=_NEVER
        )
        with closing(Database(settings.resolved_database_url())) as db:
            schema.prepare(db)
            with db.write() as conn:
                pools.put(conn, _POOL, pool)
            raw: dict[str, Any] = {}
            _apply(db, settings, _noting_raw(batches, raw, model is not None, update), "merge")
            _check_items(db)
            if _needs_embedding(model, request, raw):
                _apply(db, settings, _embedded(raw, source, model, device, update), "replace")
            return _run(db, settings, request, device, update)


def requests(task: str, classes: list[str] | None, **job: Any) -> tuple[PoolIn, JobIn]:
    """The flags as the service would get them, checked before the file is read."""
    settings = {"task": task, "classes": classes, "auto_select": False, "embedder": None}
    try:
        pool, request = PoolIn.model_validate(settings), JobIn(pool=_POOL, **job)
    except ValidationError as error:
        first = error.errors()[0]
        raise Failure(f"--{first['loc'][0]}: {first['msg'].removeprefix('Value error, ')}.") from None
    resolve_params(job["strategy"], request.params or {}, task)
    return pool, request


def _apply(db: Database, settings: Settings, batches: Iterator[Batch], mode: Mode) -> None:
    query = SnapshotQuery(mode=mode)
    snapshot = snapshots.apply(db, snapshots.Submission(_POOL, query, None, settings.folder()), batches)
    note_columns(snapshot.columns)
    warn(*snapshot.warnings)


def _noting_raw(
    batches: Iterator[Batch], raw: dict[str, Any], always: bool, update: Update
) -> Iterator[Batch]:
    """Notes in `raw` the data of the items that would have to be embedded."""
    count = 0
    for batch in batches:
        if batch.table and not count:
            always = always or not fit_encoding(batch.table).features
        if batch.raw or always:
            raw.update(zip(batch.ids, batch.data or [None] * len(batch.ids), strict=True))
        count += len(batch.ids)
        update(f"Reading: {counted(count, 'item')}", 0, None)
        yield batch
    if len(raw) < count:
        raw.clear()


def _check_items(db: Database) -> None:
    with db.read() as conn:
        pool = pool_store.get(conn, _POOL)
    if not pool.item_count:
        raise Failure("The file has no items.")
    if not pool.remaining:
        raise Failure(
            "Every item has a label, so none is left to pick. Blank the labels that are still open."
        )


def _needs_embedding(model: str | None, request: JobIn, raw: Mapping[str, Any]) -> bool:
    # Parameters such as min_distance need embeddings under any strategy.
    blind = request.strategy in ("random", "score") and not (model or request.params)
    if blind or not raw:
        return False
    if any(data and {"text", "image"} & data.keys() for data in raw.values()):
        return True
    if request.strategy in ("random", "score"):
        return False
    raise Failure(NOTHING_TO_GO_BY)


def _embedded(
    raw: Mapping[str, Any], source: Path, model: str | None, device: str, update: Update
) -> Iterator[Batch]:
    """Only the items that could be embedded."""
    update("Loading the model", 0, None)
    from nextpick_worker.models import devices
    from nextpick_worker.models.embedders.local import embed_items

    ids = list(raw)
    done = embed_items(
        [_located(data, source.absolute().parent) for data in raw.values()],
        model or "auto",
        devices.choose(device),
        lambda count, total: update("Embedding", count, total),
    )
    warn(*done.warnings)
    warn_of_skipped(((ids[at], cause) for at, cause in done.skipped.items()), len(done.skipped))
    if not len(done.at):
        raise Failure("No item could be embedded.")
    step = items_per_batch(done.vectors[0].nbytes)
    for start in range(0, len(done.at), step):
        vectors = done.vectors[start : start + step]
        column = Column(np.arange(len(vectors)), vectors)
        yield Batch([ids[at] for at in done.at[start : start + step]], {"embedding": column})


def _located(data: dict[str, Any] | None, folder: Path) -> dict[str, Any] | None:
    """An image's path starts from the file's folder."""
    image = data and data.get("image")
    if data and isinstance(image, str) and image.strip() and not re.match(r"data:|\w+://", image):
        return data | {"image": str(folder / image)}
    return data


def _run(db: Database, settings: Settings, request: JobIn, device: str, update: Update) -> list[Result]:
    from nextpick_worker.models import devices
    from nextpick_worker.runtime.runner import Runner

    device = devices.choose(device)
    update("Selecting", 0, None)
    with db.write() as conn:
        job_id = jobs.create(conn, pool_store.get(conn, _POOL, lock=True), request)
    with _shown(db, job_id, update):
        Runner(db, settings, "select", device, ["default"]).run_due_jobs()
    with db.read() as conn:
        job = jobs.get(conn, job_id, LOCAL_USER)
        if job.state != "succeeded":
            raise Failure(job.error or "The selection was interrupted.")
        warn(*job.warnings)
        return jobs.list_results(conn, job_id, Paging(limit=MAX_BATCH), LOCAL_USER).data


@contextmanager
def _shown(db: Database, job_id: str, update: Update) -> Iterator[None]:
    done = threading.Event()

    def show() -> None:
        with db.read() as conn:
            update("Selecting", jobs.get(conn, job_id, LOCAL_USER).progress, 1)

    thread = threads.repeat("progress", show, lambda: done.wait(0.5))
    try:
        yield
    finally:
        done.set()
        thread.join()
