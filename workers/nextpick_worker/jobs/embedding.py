"""The `embed` job: plans a pool's embedding run, hands it out in rounds of parts, and publishes it."""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nextpick.embedders.files import ModelFiles
from nextpick.schemas.columns import features_beside
from nextpick_engine.errors import SelectionError
from nextpick_engine.monitor import Cancelled
from nextpick_server.core.settings import DEFAULT_EMBEDDERS, MULTILINGUAL_EMBEDDER
from nextpick_server.core.sql import slices
from nextpick_server.store import layers, pool_columns
from nextpick_server.store.embedding_runs import count_wanted, partial_notice
from nextpick_server.store.layers import Layer
from nextpick_server.work.embedding import steps
from nextpick_server.work.embedding.models import AUTO
from nextpick_server.work.embedding.runs import EMBED, EmbedInputs, behind_the_scenes, uses_beside
from nextpick_server.work.job_kind import Outcome, Part
from nextpick_worker.data.run import Run
from nextpick_worker.jobs import embedding_columns
from nextpick_worker.jobs.embedding_part import embed_part
from nextpick_worker.models.embedders import languages, pinned
from nextpick_worker.models.embedders.encoding import default_model, value_of

# Some seconds of one core: what a crash loses, and what another pool's job may have to wait.
CHUNK_ITEMS = {"text": 1024, "image": 64}
FIRST_ITEMS = {"text": 512, "image": 128}
"""The random part that a pool's first ranking makes do with."""
_CHUNKS_PER_WORKER = 8
"""Each worker gets so many chunks in one round."""
_PLAN_ROWS = 100_000
_CHARACTERS_PER_ITEM = 250


def run_embedding(run: Run) -> Outcome:
    if run.job.parent is not None:
        return embed_part(run)
    if (state := run.reader.embedding_run()) is None:
        raise Cancelled
    return _plan(run, state) if state.step == "plan" else _join(run, state)


def warn_of_failure(run: Run) -> None:
    """For a selection, which goes on with the vectors that there are."""
    state = run.reader.embedding_run()
    if state is not None and state.step == "failed":
        run.warnings.append(f"Embedding has failed. {state.error}")
    elif state is not None and (state.purpose, state.step) == ("partial", "fill"):
        run.warnings.append(partial_notice(state.done, state.total))
    if (layer := run.reader.layers.get("embedding")) and (warning := layer.meta.get("warning")):
        run.warnings.append(warning)


@pinned.as_selection_error()
def _plan(run: Run, state: Any) -> Outcome:
    pool = run.pool
    with run.monitor.phase("load"):
        model = state.model or _choose_model(run)
        if model is None:
            return Outcome(commit=steps.nothing_to_embed)
        uses = features_beside(run.reader.query(pool_columns.stored, pool.id))
        model = _for_the_language(run, model)
        layer, found = _layer_to_go_on_with(run, model, uses, state.purpose == "change")
        meta = _new_meta(run, found, uses) if layer is None else layer.meta
        layer_id = None if layer is None else layer.id
        order = _due_rows(run, layer_id)
        total = max(run.reader.query(count_wanted, pool), len(order))
        if len(order) and found.embedder.field == "text":
            meta = meta | _about_texts(run, found)
        count = _round_size(run, meta)
        first = max(_items(FIRST_ITEMS, meta), 2 * pool.settings.batch_size)
        is_long = pool.settings.auto_select and len(order) > 2 * first
        if is_long and state.purpose != "change":
            # The queue ranks what is there so far, which in a file's own order might be all of one kind.
            order = np.random.default_rng(pool.settings.seed).permutation(order)
        if early := is_long and state.purpose in ("first", "partial"):
            # Some labelled items go ahead, for the first ranking's head.
            labelled = np.flatnonzero(run.reader.labels.mask()[order])[:first]
            order = np.concatenate([order[labelled], np.delete(order, labelled)])
            count = first + len(labelled)
    is_complete = not len(order) and layer in run.reader.layers.values()
    plan, rows = steps.Plan(layer_id, meta, order, total, early, is_complete), order[:count].tolist()
    return Outcome(
        diagnostics={"due": len(order)},
        commit=partial(steps.begin, job=run.job, plan=plan, handed_out=len(rows)),
        parts=None if is_complete else _parts(run, rows, meta),
    )


def _join(run: Run, state: Any) -> Outcome:
    meta = run.reader.layer(state.layer_id).meta
    count = _round_size(run, meta)
    if state.purpose == "partial":
        # Each round doubles what the queue can choose from.
        count = min(count, state.handed_out)
    rows = run.reader.query(steps.rows_in_line, run.job, state.handed_out, count)
    if rows:
        if state.purpose == "partial":
            steps.publish(run.db, run.job)
        commit = partial(steps.next_round, handed_out=state.handed_out + len(rows))
        return Outcome(commit=commit, parts=_parts(run, rows, meta))
    if steps.publish(run.db, run.job):
        return Outcome(diagnostics={"due": state.handed_out}, commit=steps.finish)
    # A long upload must not keep this worker from other jobs.
    return Outcome(parts=[])


def _items(counts: Mapping[str, int], meta: Mapping[str, Any]) -> int:
    """A long text counts as several."""
    return math.ceil(counts[meta["embedder"]["field"]] / int(meta.get("item_cost", 1)))


def _round_size(run: Run, meta: Mapping[str, Any]) -> int:
    return _CHUNKS_PER_WORKER * _items(CHUNK_ITEMS, meta) * len(run.workers)


def _parts(run: Run, rows: Sequence[int], meta: Mapping[str, Any]) -> list[Part]:
    """A short round is shared out too, unless it is no more than a model's batch for each worker."""
    size = min(_items(CHUNK_ITEMS, meta), max(32, math.ceil(len(rows) / len(run.workers))))
    return [Part(EMBED.name, EmbedInputs(some), {"step": "fill"}) for some in slices(rows, size)]


def _due_rows(run: Run, layer_id: int | None) -> NDArray[np.int32]:
    found = [np.zeros(0, np.int32)]
    for rows in slices(range(run.pool.row_count), _PLAN_ROWS):
        run.monitor.tick()
        due = run.reader.due_to_embed(layer_id, rows)
        found.append(np.array([entry.key - run.pool.first_key for entry in due], np.int32))
    return np.concatenate(found)


def _choose_model(run: Run) -> str | None:
    """By a sample from all over the pool. Only if that shows nothing is every item looked at."""
    rows = np.flatnonzero(run.reader.present).tolist()
    for some in (languages.sample(rows), *slices(rows, languages.SAMPLE)):
        run.monitor.tick()
        if model := default_model(run.reader.each_data(some)):
            return model
    return None


def _sampled_texts(run: Run) -> list[tuple[str, int]]:
    """The start of each, and its length."""
    rows = languages.sample(np.flatnonzero(run.reader.present).tolist())
    texts = filter(None, (value_of(data, "text") for data in run.reader.each_data(rows)))
    return [(text[: languages.CHARACTERS], len(text)) for text in texts]


def _starts(run: Run) -> list[str]:
    return [start for start, _ in _sampled_texts(run)]


def _about_texts(run: Run, found: ModelFiles) -> dict[str, Any]:
    sample, most = _sampled_texts(run), 4 * (found.embedder.max_tokens or 0)
    warning = languages.warning(found.name, pinned.load(found, run.settings), [start for start, _ in sample])
    characters = sum(min(length, most) for _, length in sample) / max(1, len(sample))
    return {"warning": warning, "item_cost": max(1, round(characters / _CHARACTERS_PER_ITEM))}


def _for_the_language(run: Run, model: str) -> str:
    """Only `auto` changes the model, and not for a pool that has its vectors already."""
    live = run.reader.layers.get("embedding")
    is_free = run.pool.settings.embedder == AUTO and (live is None or live.meta.get("space") != model)
    if is_free and model == DEFAULT_EMBEDDERS["text"] and languages.need_multilingual(_starts(run)):
        # Where it is not allowed or cannot be fetched, the English model goes on with a warning.
        with suppress(SelectionError):
            return pinned.locate_allowed(MULTILINGUAL_EMBEDDER, run.settings).name
    return model


def _layer_to_go_on_with(
    run: Run, model: str, uses: dict[str, str], afresh: bool
) -> tuple[Layer | None, ModelFiles]:
    """A space stays with the description and the revision that it began with, unless it is made `afresh`.

    A changed folder is a new model.
    """
    new = pinned.locate_allowed(model, run.settings) if afresh else None
    for layer in [*run.reader.query(layers.find, behind_the_scenes(run.pool)), *run.reader.layers.values()]:
        made_by = layer.meta.get("embedder", {})
        found = pinned.locate_again(made_by, run.settings) if made_by.get("model") == model else None
        if found is not None and new in (None, found) and uses_beside(layer) == uses:
            return layer, found
    return None, new or pinned.locate_allowed(model, run.settings)


def _new_meta(run: Run, found: ModelFiles, uses: dict[str, str]) -> dict[str, Any]:
    dimension = pinned.load(found, run.settings).dimension
    meta: dict[str, Any] = {
        "shape": [dimension],
        "space": found.name,
        "embedder": found.embedder.model_dump(),
    }
    if uses:
        beside = embedding_columns.fitted(run, uses)
        meta |= {"shape": [dimension + len(beside["means"])], "beside": beside}
    return meta
