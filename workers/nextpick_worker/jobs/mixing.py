"""Mixes a pool's holdout and control into the picks of a ranking."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from nextpick_engine.constraints import Budget
from nextpick_engine.evaluation import sampling
from nextpick_engine.evaluation.copies import with_copies
from nextpick_engine.pool import Floats, Mask
from nextpick_server.work.job_kind import Picked
from nextpick_server.work.rankings import SELECT
from nextpick_worker.data.copies import load_contents
from nextpick_worker.data.run import Run

_REASONS = {
    "holdout": "Drawn at random for the holdout, which measures accuracy and is never trained on.",
    "control": "Drawn at random for the control, which measures the labels saved.",
}


def reserved(run: Run) -> Mask:
    """The rows that only the holdout may offer, and that no model learns from."""
    settings, labels = run.pool.settings, run.reader.labels
    drawn, seen = labels.mask("holdout"), labels.mask()
    if not (settings.holdout_in_effect or drawn.any()):
        return drawn
    seen[labels.retracted] = True
    copies = load_contents(run).copies
    return sampling.holdout_reserve(settings.seed, settings.holdout_in_effect, copies, drawn, seen)


def undrawn_copies(run: Run, picks: Sequence[Picked]) -> list[int]:
    """Copies of the holdout's items that are not yet recorded as its own. Exports go by that record."""
    drawn = run.reader.labels.mask("holdout")
    drawn[[pick.row for pick in picks if pick.arm == "holdout"]] = True
    if not drawn.any():
        return []
    return [int(row) for row in np.flatnonzero(with_copies(drawn, load_contents(run).copies) & ~drawn)]


def new_mixer(run: Run, free: Mask, in_progress: Mask, *, measuring: bool) -> sampling.Mixer:
    """`free` is what the job may offer."""
    job, settings, labels = run.job, run.pool.settings, run.reader.labels
    batch_size, held_out = job.batch_size or settings.batch_size, reserved(run)
    taken, arms = labels.mask() | in_progress, ["active"] * batch_size
    # A draw from one job's own corner of the pool would be no sample of the whole.
    whole = SELECT.inputs_of(job).only is None and job.filter == settings.model_dump()["filter"]
    if draws := whole and bool(held_out.any()):
        shares = {"holdout": settings.holdout_in_effect, "control": settings.control_share}
        served = Counter(labels.arms[row] for row in np.flatnonzero(taken).tolist() if row in labels.arms)
        arms = sampling.plan(shares, served, batch_size, measuring=measuring)
    elif left_out := int((free & held_out).sum()):
        run.warnings.append(f"{left_out:,} items are reserved for the holdout, and were left out.")
    # An item that is labelled bit by bit is offered again, like a copy of itself.
    copies = np.arange(len(free)) if run.pool.task.extend else load_contents(run).copies
    return sampling.Mixer(
        arms, settings.seed, copies, free=free, taken=taken & ~free, held_out=held_out, draws=draws
    )


def mix(
    run: Run, mixer: sampling.Mixer, picks: Sequence[Picked], candidate_count: int, costs: Floats | None
) -> list[Picked]:
    by_row = {pick.row: pick for pick in picks}
    mixed = [
        by_row[row]
        if arm == "active"
        else Picked(row, 0, {"explanation": {"reason": _REASONS[arm]}, "holdout": arm == "holdout"}, arm)
        for row, arm in mixer.mix(list(by_row), exhausted=len(picks) == candidate_count).items()
    ]
    if (most := run.job.params.get("budget")) is None or all(pick.arm == "active" for pick in mixed):
        return mixed
    known = np.full(run.pool.row_count, np.nan) if costs is None else costs.astype(np.float64)
    budget, kept = Budget(np.nan_to_num(known, nan=1), most), []
    for pick in mixed:
        if budget.allows(np.array([pick.row]), None)[0]:
            budget.record(pick.row)
            kept.append(pick)
    return kept
