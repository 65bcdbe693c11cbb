"""The `embed` job: one step of a pool's embedding run."""

import hashlib
from functools import partial
from typing import Any

import numpy as np

from nextpick_engine.errors import SelectionError
from nextpick_server.core import tables
from nextpick_server.core.errors import Conflict, Forbidden, NotFound
from nextpick_server.core.sql import slices
from nextpick_server.store import embedding_runs as run_store
from nextpick_server.store import items as item_store
from nextpick_server.store import layers
from nextpick_server.store import pools as pool_store
from nextpick_server.store.layers import Chunk, Layer
from nextpick_server.store.snapshot_writer import exclusive_writer
from nextpick_server.work.embedding import runs as embedding
from nextpick_server.work.embedding import steps
from nextpick_server.work.embedding.models import require_allowed
from nextpick_server.work.lifecycle import Outcome
from nextpick_worker.data.run import Run
from nextpick_worker.models.embedders import files, networks
from nextpick_worker.models.embedders.encoding import default_model, encode, value_of
from nextpick_worker.models.embedders.files import ModelFiles

# Some seconds of one core: what a crash loses, and what another pool's job may have to wait.
CHUNK_ITEMS = {"text": 1024, "image": 64}
_PLAN_ROWS = 100_000
_SAMPLE_ROWS = 256
_WRITER_PATIENCE_SECONDS = 5


def run_embedding(run: Run) -> Outcome:
    return {"plan": _plan, "fill": _fill, "publish": _publish}[run.job.params["step"]](run)


def warn_of_failure(run: Run) -> None:
    """For a selection, which goes on with the vectors that there are."""
    with run.db.read() as conn:
        last = run_store.get(conn, run.pool)
    if last is not None and last.step == "failed":
        run.warnings.append(f"Embedding has failed. {last.error}")


def _plan(run: Run) -> Outcome:
    pool = run.pool
    with run.monitor.phase("load"):
        model = run.job.inputs["model"] or _choose_model(run)
        if model is None:
            return Outcome(commit=steps.nothing_to_embed)
        layer, found = _layer_to_go_on_with(run, model)
        meta = _new_meta(run, found) if layer is None else layer.meta
        layer_id, end = None if layer is None else layer.id, pool.first_key + pool.row_count
        keys: list[int] = []
        for first in range(pool.first_key, end, _PLAN_ROWS):
            run.monitor.tick()
            with run.db.read() as conn:
                due = run_store.due(conn, pool, layer_id, first, min(first + _PLAN_ROWS, end))
            keys += [entry.key for entry in due]
        with run.db.read() as conn:
            total = max(run_store.count_wanted(conn, pool), len(keys))
    plan = steps.Plan(layer_id, meta, [*keys[:: CHUNK_ITEMS[found.field]], end], total, len(keys))
    return Outcome(diagnostics={"due": len(keys)}, commit=partial(steps.begin, plan=plan))


def _choose_model(run: Run) -> str | None:
    """By a sample from all over the pool. Only if that shows nothing is every item looked at."""
    keys = (np.flatnonzero(run.present) + run.pool.first_key).tolist()
    for some in (keys[:: max(1, len(keys) // _SAMPLE_ROWS)], *slices(keys, _SAMPLE_ROWS)):
        run.monitor.tick()
        with run.db.read() as conn:
            if model := default_model(item_store.facts(conn, "data", run.pool.version, some).values()):
                return model
    return None


def _layer_to_go_on_with(run: Run, model: str) -> tuple[Layer | None, ModelFiles]:
    """A hub's model stays at the revision that its layer began with. A changed folder is a new model."""
    with run.db.read() as conn:
        begun = [*layers.find(conn, embedding.behind_the_scenes(run.pool)), *run.layers.values()]
    same_name = [layer for layer in begun if layer.meta.get("embedder", {}).get("model") == model]
    found = _locate(run, model, same_name[0].meta["embedder"]["revision"] if same_name else None)
    same = [layer for layer in same_name if layer.meta["embedder"]["revision"] == found.revision]
    return same[0] if same else None, found


def _locate(run: Run, model: str, revision: str | None) -> ModelFiles:
    try:
        require_allowed(model, run.settings)
    except Forbidden as refusal:
        raise SelectionError(refusal.detail) from None
    return files.locate(model, revision, run.settings.embedder_code)


def _new_meta(run: Run, found: ModelFiles) -> dict[str, Any]:
    return {
        "shape": [networks.load(found, run.device, run.settings.embedder_code).dimension],
        "space": found.name,
        "embedder": {"model": found.name, "revision": found.revision, "field": found.field},
    }


def _fill(run: Run) -> Outcome:
    inputs, pool = run.job.inputs, run.pool
    with run.monitor.phase("load"):
        with run.db.read() as conn:
            (layer,) = layers.find(conn, tables.layers.c.id == inputs["layer"])
            due = run_store.due(conn, pool, layer.id, inputs["first"], inputs["end"])
            data = item_store.facts(conn, "data", pool.version, [entry.key for entry in due])
        embedder = layer.meta["embedder"]
        found = _locate(run, embedder["model"], embedder["revision"])
        if found.revision != embedder["revision"]:
            raise SelectionError(f"The files in {found.name} have changed, or differ between the workers.")
        network = networks.load(found, run.device, run.settings.embedder_code)
    values = [value_of(data.get(entry.key), found.field) for entry in due]
    digests = [value and hashlib.blake2b(value.encode(), digest_size=16).hexdigest() for value in values]
    # Other fields of an item's data may be all that has changed.
    changed = [
        at for at, entry in enumerate(due) if entry.cause or not values[at] or entry.digest != digests[at]
    ]
    with run.monitor.phase("embed"):
        embedded = encode(
            found.name,
            network,
            [values[at] for at in changed],
            run.settings,
            lambda done, total: run.monitor.tick(done / total),
        )
    causes = {changed[position]: cause for position, cause in embedded.skipped.items()}
    seen = [entry._replace(digest=digests[at], cause=causes.get(at)) for at, entry in enumerate(due)]
    rows = np.array([due[at].key - pool.first_key for at in changed], np.int64)[embedded.at]
    return Outcome(
        diagnostics={"embedded": len(rows), "skipped": len(causes), "device": run.device},
        commit=partial(steps.fill, layer=layer, chunk=Chunk(rows, embedded.vectors), found=seen),
    )


def _publish(run: Run) -> Outcome:
    """Not in the job's own commit: the writer's right has to be taken before the pool's lock."""
    try:
        with (
            exclusive_writer(run.db, run.pool.id, _WRITER_PATIENCE_SECONDS) as writer,
            writer.last_step() as conn,
        ):
            steps.switch(conn, pool_store.get(conn, run.pool.id, lock=True))
    except (Conflict, NotFound):
        # A long upload must not keep this worker from other jobs.
        return Outcome(commit=partial(embedding.add_job, step="publish"))
    return Outcome(commit=steps.finish)
