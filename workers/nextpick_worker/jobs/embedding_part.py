"""A part of an `embed` job: one chunk of items."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from nextpick.embedders.files import ModelFiles
from nextpick_engine.monitor import Cancelled
from nextpick_server.store.embedding_runs import Seen
from nextpick_server.store.layers import Chunk
from nextpick_server.work.embedding import steps
from nextpick_server.work.embedding.runs import EMBED
from nextpick_server.work.job_kind import Outcome
from nextpick_worker.data.run import Run
from nextpick_worker.jobs import embedding_columns
from nextpick_worker.models.embedders import pinned
from nextpick_worker.models.embedders.encoding import Data, Embedded, encode, value_of


def embed_part(run: Run) -> Outcome:
    first_key = run.pool.first_key
    with run.monitor.phase("load"):
        if (state := run.reader.embedding_run()) is None or state.step != "fill":
            raise Cancelled
        layer = run.reader.layer(state.layer_id)
        due = run.reader.due_to_embed(layer.id, EMBED.inputs_of(run.job).rows)
        found = pinned.locate_exactly(layer.meta["embedder"], run.settings)
        pinned.load(found, run.settings)
    seen: list[Seen] = []
    parts: list[Embedded] = []
    with run.monitor.phase("embed"):
        for data in run.reader.data_in_groups([entry.key - first_key for entry in due]):
            findings, embedded = _embed_changed(run, found, layer.meta.get("beside"), due, len(seen), data)
            seen += findings
            parts.append(embedded)
    rows = np.array([due[at].key - first_key for part in parts for at in part.at], np.int64)
    chunk = Chunk(rows, np.concatenate([part.vectors for part in parts]))
    skipped = sum(len(part.skipped) for part in parts)
    return Outcome(
        diagnostics={"embedded": len(rows), "skipped": skipped, "device": parts[-1].device},
        commit=partial(steps.fill, layer=layer, chunk=chunk, found=seen, cut=any(part.cut for part in parts)),
    )


def _embed_changed(
    run: Run,
    found: ModelFiles,
    beside: dict[str, Any] | None,
    due: Sequence[Seen],
    start: int,
    data: Sequence[Data],
) -> tuple[list[Seen], Embedded]:
    """`data` is that of the items of `due` from `start` on. The result's `at` are positions in `due`."""
    entries = due[start : start + len(data)]
    values = [value_of(entry, found.embedder.field) for entry in data]
    contents = (
        value and value + embedding_columns.cells(own, beside)
        for value, own in zip(values, data, strict=True)
    )
    digests = [one and hashlib.blake2b(one.encode(), digest_size=16).hexdigest() for one in contents]
    # Other fields of an item's data may be all that has changed.
    changed = [
        at for at, entry in enumerate(entries) if entry.cause or not values[at] or entry.digest != digests[at]
    ]
    embedded = encode(
        pinned.load(found, run.settings),
        run.embedder_device,
        [values[at] for at in changed],
        run.settings,
        lambda share: run.monitor.tick((start + len(data) * share) / len(due)),
        fast=True,
    )
    embedded = embedding_columns.joined(embedded, beside, [data[at] for at in changed])
    causes = {changed[position]: cause for position, cause in embedded.skipped.items()}
    seen = [entry._replace(digest=digests[at], cause=causes.get(at)) for at, entry in enumerate(entries)]
    return seen, replace(embedded, at=start + np.array(changed, np.int64)[embedded.at])
