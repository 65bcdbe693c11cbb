"""The `embed` job: one step of a pool's embedding run."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Any

import numpy as np

from nextpick_engine.errors import SelectionError
from nextpick_server.core.settings import DEFAULT_EMBEDDERS, MULTILINGUAL_EMBEDDER
from nextpick_server.core.sql import slices
from nextpick_server.store.embedding_runs import Seen
from nextpick_server.store.layers import Chunk, Layer
from nextpick_server.work.embedding import runs as embedding
from nextpick_server.work.embedding import steps
from nextpick_server.work.embedding.models import AUTO
from nextpick_server.work.job_kind import Outcome
from nextpick_worker.data.run import Run
from nextpick_worker.models.embedders import languages, networks, pinned
from nextpick_worker.models.embedders.encoding import Data, Embedded, default_model, encode, value_of
from nextpick_worker.models.embedders.files import ModelFiles

# Some seconds of one core: what a crash loses, and what another pool's job may have to wait.
CHUNK_ITEMS = {"text": 1024, "image": 64}
_PLAN_ROWS = 100_000
_METHOD = 2
"""How a new space's vectors are made. The spaces of release 0.1 name no method."""


def run_embedding(run: Run) -> Outcome:
    return {"plan": _plan, "fill": _fill, "publish": _publish}[run.job.params["step"]](run)


def warn_of_failure(run: Run) -> None:
    """For a selection, which goes on with the vectors that there are."""
    if error := run.reader.embedding_error():
        run.warnings.append(f"Embedding has failed. {error}")
    if (layer := run.reader.layers.get("embedding")) and (warning := layer.meta.get("warning")):
        run.warnings.append(warning)


def _plan(run: Run) -> Outcome:
    pool = run.pool
    with run.monitor.phase("load"):
        model = embedding.EMBED.inputs_of(run.job).model or _choose_model(run)
        if model is None:
            return Outcome(commit=steps.nothing_to_embed)
        layer, found = _layer_to_go_on_with(run, _for_the_language(run, model))
        meta = _new_meta(run, found) if layer is None else layer.meta
        layer_id, end = None if layer is None else layer.id, pool.first_key + pool.row_count
        keys: list[int] = []
        for first in range(pool.first_key, end, _PLAN_ROWS):
            run.monitor.tick()
            due = run.reader.due_to_embed(layer_id, first, min(first + _PLAN_ROWS, end))
            keys += [entry.key for entry in due]
        total = max(run.reader.count_to_embed(), len(keys))
        if keys and found.field == "text":
            network = networks.load(found, run.settings.embedder_code)
            meta = meta | {"warning": languages.warning(found.name, network, _sampled_texts(run))}
    plan = steps.Plan(layer_id, meta, [*keys[:: CHUNK_ITEMS[found.field]], end], total, len(keys))
    return Outcome(diagnostics={"due": len(keys)}, commit=partial(steps.begin, plan=plan))


def _data(run: Run, rows: Sequence[int]) -> Iterator[Data]:
    return chain.from_iterable(run.reader.data_in_groups(rows))


def _choose_model(run: Run) -> str | None:
    """By a sample from all over the pool. Only if that shows nothing is every item looked at."""
    rows = np.flatnonzero(run.reader.present).tolist()
    for some in (languages.sample(rows), *slices(rows, languages.SAMPLE)):
        run.monitor.tick()
        if model := default_model(_data(run, some)):
            return model
    return None


def _sampled_texts(run: Run) -> list[str]:
    rows = languages.sample(np.flatnonzero(run.reader.present).tolist())
    return [text[: languages.CHARACTERS] for data in _data(run, rows) if (text := value_of(data, "text"))]


def _for_the_language(run: Run, model: str) -> str:
    """Only `auto` changes the model, and not for a pool that has its vectors already."""
    live = run.reader.layers.get("embedding")
    is_free = run.pool.settings.embedder == AUTO and (live is None or live.meta.get("space") != model)
    if is_free and model == DEFAULT_EMBEDDERS["text"] and languages.need_multilingual(_sampled_texts(run)):
        # Where it is not allowed or cannot be fetched, the English model goes on with a warning.
        with suppress(SelectionError):
            return _locate(run, {"model": MULTILINGUAL_EMBEDDER, "method": _METHOD}).name
    return model


def _layer_to_go_on_with(run: Run, model: str) -> tuple[Layer | None, ModelFiles]:
    """A hub's model stays at the revision that its layer began with. A changed folder is a new model."""
    for layer in [*run.reader.unfinished_layers(), *run.reader.layers.values()]:
        made_by = layer.meta.get("embedder", {})
        if made_by.get("model") == model and (found := _locate(run, made_by)).revision == made_by["revision"]:
            return layer, found
    return None, _locate(run, {"model": model, "method": _METHOD})


def _locate(run: Run, embedder: Mapping[str, Any]) -> ModelFiles:
    return pinned.locate_allowed(embedder, run.settings)


def _new_meta(run: Run, found: ModelFiles) -> dict[str, Any]:
    return {
        "shape": [networks.load(found, run.settings.embedder_code).dimension],
        "space": found.name,
        "embedder": {
            "model": found.name,
            "revision": found.revision,
            "field": found.field,
            "method": _METHOD,
        },
    }


def _fill(run: Run) -> Outcome:
    inputs, first_key = embedding.EMBED.inputs_of(run.job), run.pool.first_key
    with run.monitor.phase("load"):
        layer = run.reader.layer(inputs.layer)
        due = run.reader.due_to_embed(layer.id, inputs.first, inputs.end)
        found = pinned.locate_exactly(layer.meta["embedder"], run.settings)
        networks.load(found, run.settings.embedder_code)
    seen: list[Seen] = []
    parts: list[Embedded] = []
    with run.monitor.phase("embed"):
        for data in run.reader.data_in_groups([entry.key - first_key for entry in due]):
            findings, embedded = _embed_changed(run, found, due, len(seen), data)
            seen += findings
            parts.append(embedded)
    rows = np.array([due[at].key - first_key for part in parts for at in part.at], np.int64)
    chunk = Chunk(rows, np.concatenate([part.vectors for part in parts]))
    skipped = sum(len(part.skipped) for part in parts)
    return Outcome(
        diagnostics={"embedded": len(rows), "skipped": skipped, "device": parts[-1].device},
        commit=partial(steps.fill, layer=layer, chunk=chunk, found=seen),
    )


def _embed_changed(
    run: Run, found: ModelFiles, due: Sequence[Seen], start: int, data: Sequence[Data]
) -> tuple[list[Seen], Embedded]:
    """`data` is that of the items of `due` from `start` on. The result's `at` are positions in `due`."""
    entries, values = due[start : start + len(data)], [value_of(entry, found.field) for entry in data]
    digests = [value and hashlib.blake2b(value.encode(), digest_size=16).hexdigest() for value in values]
    # Other fields of an item's data may be all that has changed.
    changed = [
        at for at, entry in enumerate(entries) if entry.cause or not values[at] or entry.digest != digests[at]
    ]
    embedded = encode(
        found.name,
        networks.load(found, run.settings.embedder_code),
        run.embedder_device,
        [values[at] for at in changed],
        run.settings,
        lambda done, total: run.monitor.tick((start + len(data) * done / total) / len(due)),
    )
    causes = {changed[position]: cause for position, cause in embedded.skipped.items()}
    seen = [entry._replace(digest=digests[at], cause=causes.get(at)) for at, entry in enumerate(entries)]
    return seen, replace(embedded, at=start + np.array(changed, np.int64)[embedded.at])


def _publish(run: Run) -> Outcome:
    if steps.publish(run.db, run.pool.id):
        return Outcome(commit=steps.finish)
    # A long upload must not keep this worker from other jobs.
    return Outcome(commit=partial(embedding.add_job, step="publish"))
