"""The `select` job: from a pool in the database to its live ranking."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from nextpick_engine.catalog import STRATEGIES
from nextpick_engine.errors import SelectionError
from nextpick_engine.goals.shortlist import Shortlist
from nextpick_engine.pool import Mask, Pool, Rows
from nextpick_engine.ranking import Pick
from nextpick_engine.select import select
from nextpick_server.work.job_kind import Outcome, Picked
from nextpick_server.work.rankings import SELECT, go_live
from nextpick_worker.data import metadata
from nextpick_worker.data.labels import as_box, encode, rectangles
from nextpick_worker.data.outputs import load_outputs
from nextpick_worker.data.run import Run
from nextpick_worker.data.sharded_embeddings import Passes, load_embeddings
from nextpick_worker.jobs import mixing, prelabels
from nextpick_worker.jobs.embedding import warn_of_failure
from nextpick_worker.jobs.heads import ranking as heads
from nextpick_worker.jobs.suspect_suggestions import suspects_first


@dataclass(frozen=True)
class Scope:
    """What a job may choose from."""

    open: Mask
    """In the pool, in need of a label, and within the job's filter and ids."""
    in_progress: Mask
    groups: Rows | None

    @property
    def kept_rows(self) -> list[int]:
        """The rows that stay on offer, since someone is working on them."""
        return [int(row) for row in np.flatnonzero(self.in_progress & self.open)]


def run_selection(run: Run) -> Outcome:
    with run.monitor.phase("load"):
        warn_of_failure(run)
        scope = scope_of(run)
    return rank(run, scope)


def rank(run: Run, scope: Scope, shortlist: Shortlist | None = None, *, measuring: bool = False) -> Outcome:
    job = run.job
    with run.monitor.phase("load"):
        mixer = mixing.new_mixer(run, scope.open & ~scope.in_progress, scope.in_progress, measuring=measuring)
        pool, classes = _engine_pool(run, scope, mixer.candidates)
    choose = partial(
        select,
        strategy=job.strategy or "auto",
        batch_size=mixer.wanted,
        params=job.params,
        seed=job.seed,
        device=run.device,
        monitor=run.monitor,
        memory_bytes=run.settings.worker_memory_bytes,
    )
    if head := heads.load_head(run, pool):
        ranking = heads.rank(run, head, pool, mixer.wanted, choose)
    else:
        ranking = choose(pool) if shortlist is None else shortlist.rank(pool, choose)
    if shortlist is not None and ranking.diagnostics["probabilities"] == "caller":
        classes, ranking.diagnostics["probabilities"] = run.pool.classes, "learner"
    source = ranking.diagnostics["probabilities"]
    picks = [_picked(pick, classes, source) for pick in ranking.picks]
    picks = suspects_first(run, pool, picks)
    if shortlist is None and source != "caller":
        prelabels.add_classes(run, pool, picks)
    if head:
        heads.add_proposals(run, head, picks)
    else:
        prelabels.add_callers_boxes(run, pool, picks)
    picks = mixing.mix(run, mixer, picks, len(pool.candidates), pool.costs)
    sizes = {"candidates": len(pool.candidates), "labelled": len(pool.labelled), "pending": len(pool.pending)}
    return Outcome(
        results=picks,
        warnings=run.warnings + ranking.warnings,
        diagnostics=ranking.diagnostics | {"pool": sizes, "device": run.device},
        commit=partial(
            go_live,
            job=job,
            picks=picks,
            kept_rows=scope.kept_rows,
            copies=mixing.undrawn_copies(run, picks),
        ),
    )


def scope_of(run: Run) -> Scope:
    job, inputs, size = run.job, SELECT.inputs_of(run.job), run.pool.row_count
    allowed, labels = run.reader.present.copy(), run.reader.labels
    allowed[labels.retired] = False
    allowed[[row for row, label in labels.by_row.items() if run.pool.task.is_whole(label)]] = False
    if (only := inputs.only) is not None:
        allowed &= np.isin(np.arange(size), only)
    balance = job.params.get("balance_by") or ""
    group_field = balance.removeprefix("metadata.") if balance.startswith("metadata.") else None
    columns = run.reader.columns({*(job.filter or {}), *filter(None, [group_field])})
    for field, column in columns.items():
        if len(column.values) == 1:
            run.warnings.append(f"No item has the metadata field {field!r}.")
    allowed &= metadata.passing(columns, job.filter or {}, size)
    if not allowed.any() and (job.filter or only is not None):
        run.warnings.append("No unlabelled item is within the job's filter and ids.")
    in_progress = np.zeros(size, bool)
    in_progress[inputs.pending] = True
    return Scope(
        allowed, in_progress & run.reader.present, columns[group_field].codes if group_field else None
    )


def _engine_pool(run: Run, scope: Scope, candidates: Mask) -> tuple[Pool, list[str]]:
    task, size, labels = run.pool.task.name, run.pool.row_count, run.reader.labels
    holdout = mixing.reserved(run) & (labels.mask() | labels.mask("holdout"))
    labelled, pending = labels.mask() & ~holdout, scope.in_progress & ~holdout
    arrays: dict[str, Any] = {"costs": run.reader.scalars("cost")}
    if "embedding" in run.reader.layers:
        embeddings = load_embeddings(run, _passes(run))
        has = embeddings.has
        _warn_of(run, candidates & ~has, "no embedding")
        _warn_of(run, labelled & ~has, "a label but no embedding in the present space")
        candidates, labelled, pending = candidates & has, labelled & has, pending & has
        arrays |= {"embeddings": embeddings.values, "embeddings_key": embeddings.key}
    if "scores" in STRATEGIES[run.job.strategy or "auto"].needs and candidates.any():
        scores = arrays["scores"] = run.reader.scalars("score")
        if scores is None:
            raise SelectionError(
                "No item has a score. Send `score` with the items, or choose another strategy."
            )
        _warn_of(run, candidates & np.isnan(scores), "no score")
        candidates = candidates & ~np.isnan(scores)
    for kind in ("cell_probabilities", "cell_embeddings"):
        if kind in run.reader.layers and (gridded := candidates & run.reader.copy_of(kind).has(size)).any():
            _warn_of(run, candidates & ~gridded, f"no {kind} yet")
            candidates = gridded
    outputs, classes = load_outputs(run, candidates)
    if run.pool.task.label == "regions":
        arrays["taken_regions"] = {row: rectangles(label) for row, label in labels.by_row.items()}
    rows = np.flatnonzero(labelled)
    values = [labels.by_row[row] for row in rows.tolist()]
    pool = Pool(
        candidates=np.flatnonzero(candidates),
        labelled=rows,
        labels=encode(task, values, classes),
        pending=np.flatnonzero(pending & ~labelled),
        task=task,
        class_count=len(classes),
        groups=scope.groups,
        **arrays,
        **outputs,
    )
    return pool, classes


def _passes(run: Run) -> Passes:
    if run.job.params.get("space", "embedding") != "embedding":
        return "none"
    return "long" if run.job.strategy == "dw-mala" else "short"


def _warn_of(run: Run, mask: Mask, what: str) -> None:
    if count := int(mask.sum()):
        have, were = ("item has", "was") if count == 1 else ("items have", "were")
        run.warnings.append(f"{count:,} {have} {what}, and {were} left out.")


def _picked(pick: Pick, classes: list[str], source: str) -> Picked:
    details: dict[str, Any] = {"explanation": pick.explanation}
    if pick.regions:
        details["regions"] = list(map(as_box, pick.regions))
    if pick.predicted_class is not None and pick.predicted_class < len(classes):
        details |= {"prediction": classes[pick.predicted_class], "predicted_by": source}
    if pick.likely_classes is not None:
        proposal = [classes[index] for index in pick.likely_classes if index < len(classes)]
        details |= {"proposal": proposal, "predicted_by": source}
    return Picked(pick.row, pick.score, details)
