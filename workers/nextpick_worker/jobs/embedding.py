"""The `embed` job: one step of a pool's embedding run."""

import hashlib
from functools import partial
from typing import Any

import numpy as np

from nextpick_engine.errors import SelectionError
from nextpick_server.core.errors import Forbidden
from nextpick_server.core.sql import slices
from nextpick_server.store.layers import Chunk, Layer
from nextpick_server.work.embedding import runs as embedding
from nextpick_server.work.embedding import steps
from nextpick_server.work.embedding.models import require_allowed
from nextpick_server.work.job_kind import Outcome
from nextpick_worker.data.run import Run
from nextpick_worker.models.embedders import files, networks
from nextpick_worker.models.embedders.encoding import default_model, encode, value_of
from nextpick_worker.models.embedders.files import ModelFiles

# Some seconds of one core: what a crash loses, and what another pool's job may have to wait.
CHUNK_ITEMS = {"text": 1024, "image": 64}
_PLAN_ROWS = 100_000
_SAMPLE_ROWS = 256


def run_embedding(run: Run) -> Outcome:
    return {"plan": _plan, "fill": _fill, "publish": _publish}[run.job.params["step"]](run)


def warn_of_failure(run: Run) -> None:
    """For a selection, which goes on with the vectors that there are."""
    if error := run.reader.embedding_error():
        run.warnings.append(f"Embedding has failed. {error}")


def _plan(run: Run) -> Outcome:
    pool = run.pool
    with run.monitor.phase("load"):
        model = embedding.EMBED.inputs_of(run.job).model or _choose_model(run)
        if model is None:
            return Outcome(commit=steps.nothing_to_embed)
        layer, found = _layer_to_go_on_with(run, model)
        meta = _new_meta(run, found) if layer is None else layer.meta
        layer_id, end = None if layer is None else layer.id, pool.first_key + pool.row_count
        keys: list[int] = []
        for first in range(pool.first_key, end, _PLAN_ROWS):
            run.monitor.tick()
            due = run.reader.due_to_embed(layer_id, first, min(first + _PLAN_ROWS, end))
            keys += [entry.key for entry in due]
        total = max(run.reader.count_to_embed(), len(keys))
    plan = steps.Plan(layer_id, meta, [*keys[:: CHUNK_ITEMS[found.field]], end], total, len(keys))
    return Outcome(diagnostics={"due": len(keys)}, commit=partial(steps.begin, plan=plan))


def _choose_model(run: Run) -> str | None:
    """By a sample from all over the pool. Only if that shows nothing is every item looked at."""
    rows = np.flatnonzero(run.reader.present).tolist()
    for some in (rows[:: max(1, len(rows) // _SAMPLE_ROWS)], *slices(rows, _SAMPLE_ROWS)):
        run.monitor.tick()
        if model := default_model(run.reader.data(some).values()):
            return model
    return None


def _layer_to_go_on_with(run: Run, model: str) -> tuple[Layer | None, ModelFiles]:
    """A hub's model stays at the revision that its layer began with. A changed folder is a new model."""
    begun = [*run.reader.unfinished_layers(), *run.reader.layers.values()]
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
    inputs, pool = embedding.EMBED.inputs_of(run.job), run.pool
    with run.monitor.phase("load"):
        layer = run.reader.layer(inputs.layer)
        due = run.reader.due_to_embed(layer.id, inputs.first, inputs.end)
        data = run.reader.data(entry.key - pool.first_key for entry in due)
        embedder = layer.meta["embedder"]
        found = _locate(run, embedder["model"], embedder["revision"])
        if found.revision != embedder["revision"]:
            raise SelectionError(f"The files in {found.name} have changed, or differ between the workers.")
        network = networks.load(found, run.device, run.settings.embedder_code)
    values = [value_of(data.get(entry.key - pool.first_key), found.field) for entry in due]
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
    if steps.publish(run.db, run.pool.id):
        return Outcome(commit=steps.finish)
    # A long upload must not keep this worker from other jobs.
    return Outcome(commit=partial(embedding.add_job, step="publish"))
