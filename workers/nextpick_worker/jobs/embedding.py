"""The `embed` job: plans a pool's embedding run, hands it out in rounds of parts, and publishes it."""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nextpick_engine.errors import SelectionError
from nextpick_engine.monitor import Cancelled
from nextpick_server.core.settings import DEFAULT_EMBEDDERS, MULTILINGUAL_EMBEDDER
from nextpick_server.core.sql import slices
from nextpick_server.store.embedding_runs import partial_notice
from nextpick_server.store.layers import Layer
from nextpick_server.work.embedding import steps
from nextpick_server.work.embedding.models import AUTO
from nextpick_server.work.embedding.runs import EMBED, EmbedInputs
from nextpick_server.work.job_kind import Outcome, Part
from nextpick_worker.data.run import Run
from nextpick_worker.jobs.embedding_part import embed_part
from nextpick_worker.models.embedders import languages, networks, pinned
from nextpick_worker.models.embedders.encoding import Data, default_model, value_of
from nextpick_worker.models.embedders.files import ModelFiles

# Some seconds of one core: what a crash loses, and what another pool's job may have to wait.
CHUNK_ITEMS = {"text": 1024, "image": 64}
FIRST_ITEMS = {"text": 512, "image": 128}
"""The random part that a pool's first ranking makes do with."""
_CHUNKS_PER_WORKER = 8
"""In one round."""
_PLAN_ROWS = 100_000
METHOD = 2
"""How a new space's vectors are made. The spaces of release 0.1 name no method."""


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


def _plan(run: Run, state: Any) -> Outcome:
    pool = run.pool
    with run.monitor.phase("load"):
        model = state.model or _choose_model(run)
        if model is None:
            return Outcome(commit=steps.nothing_to_embed)
        layer, found = _layer_to_go_on_with(run, _for_the_language(run, model))
        meta = _new_meta(run, found) if layer is None else layer.meta
        layer_id = None if layer is None else layer.id
        order = _due_rows(run, layer_id)
        total = max(run.reader.count_to_embed(), len(order))
        if len(order) and found.field == "text":
            network = networks.load(found, run.settings.embedder_code)
            meta = meta | {"warning": languages.warning(found.name, network, _sampled_texts(run))}
        count = _round_size(run, found.field)
        first = max(FIRST_ITEMS[found.field], 2 * pool.settings.batch_size)
        is_long = pool.settings.auto_select and len(order) > 2 * first
        if is_long and state.purpose != "change":
            # The queue ranks what is there so far, which in a file's own order might be all of one kind.
            order = np.random.default_rng(pool.settings.seed).permutation(order)
        if early := is_long and state.purpose in ("first", "partial"):
            # Some labelled items go ahead, for the first ranking's head.
            labelled = np.flatnonzero(run.reader.labels().mask(pool.row_count)[order])[:first]
            order, count = (
                np.concatenate([order[labelled], np.delete(order, labelled)]),
                first + len(labelled),
            )
    is_complete = not len(order) and layer in run.reader.layers.values()
    plan, rows = steps.Plan(layer_id, meta, order, total, early, is_complete), order[:count].tolist()
    return Outcome(
        diagnostics={"due": len(order)},
        commit=partial(steps.begin, job=run.job, plan=plan, handed_out=len(rows)),
        parts=None if is_complete else _parts(run, rows, found.field),
    )


def _join(run: Run, state: Any) -> Outcome:
    field = run.reader.layer(state.layer_id).meta["embedder"]["field"]
    count = _round_size(run, field)
    if state.purpose == "partial":
        # Each round doubles what the queue can choose from.
        count = min(count, state.handed_out)
    with run.db.read() as conn:
        rows = steps.rows_in_line(conn, run.job, state.handed_out, count)
    if rows:
        if state.purpose == "partial":
            steps.publish(run.db, run.job)
        commit = partial(steps.next_round, handed_out=state.handed_out + len(rows))
        return Outcome(commit=commit, parts=_parts(run, rows, field))
    if steps.publish(run.db, run.job):
        return Outcome(diagnostics={"due": state.handed_out}, commit=steps.finish)
    # A long upload must not keep this worker from other jobs.
    return Outcome(parts=[])


def _round_size(run: Run, field: str) -> int:
    return _CHUNKS_PER_WORKER * CHUNK_ITEMS[field] * len(run.workers)


def _parts(run: Run, rows: Sequence[int], field: str) -> list[Part]:
    """A short round is shared out too, unless it is no more than a model's batch for each worker."""
    size = min(CHUNK_ITEMS[field], max(32, math.ceil(len(rows) / len(run.workers))))
    return [Part(EMBED.name, EmbedInputs(some), {"step": "fill"}) for some in slices(rows, size)]


def _due_rows(run: Run, layer_id: int | None) -> NDArray[np.int32]:
    found = [np.zeros(0, np.int32)]
    for rows in slices(range(run.pool.row_count), _PLAN_ROWS):
        run.monitor.tick()
        due = run.reader.due_to_embed(layer_id, rows)
        found.append(np.array([entry.key - run.pool.first_key for entry in due], np.int32))
    return np.concatenate(found)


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
            return pinned.locate_allowed(
                {"model": MULTILINGUAL_EMBEDDER, "method": METHOD}, run.settings
            ).name
    return model


def _layer_to_go_on_with(run: Run, model: str) -> tuple[Layer | None, ModelFiles]:
    """A hub's model stays at the revision that its layer began with. A changed folder is a new model."""
    for layer in [*run.reader.unfinished_layers(), *run.reader.layers.values()]:
        made_by = layer.meta.get("embedder", {})
        if (
            made_by.get("model") == model
            and (found := pinned.locate_allowed(made_by, run.settings)).revision == made_by["revision"]
        ):
            return layer, found
    return None, pinned.locate_allowed({"model": model, "method": METHOD}, run.settings)


def _new_meta(run: Run, found: ModelFiles) -> dict[str, Any]:
    return {
        "shape": [networks.load(found, run.settings.embedder_code).dimension],
        "space": found.name,
        "embedder": {
            "model": found.name,
            "revision": found.revision,
            "field": found.field,
            "method": METHOD,
        },
    }
