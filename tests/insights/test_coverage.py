"""Does the 95% interval hold the truth? With `-s`, the counts are printed."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
import pytest

from nextpick_engine.evaluation import sampling
from nextpick_engine.evaluation.copies import with_copies
from nextpick_engine.evaluation.pool_state import PoolState
from nextpick_engine.evaluation.scoring import evaluate, score
from nextpick_engine.tasks import TASKS

RUNS, ITEMS, SHARE, BATCH = 400, 1500, 0.2, 100


@dataclass
class Model:
    """It remembers every item that it has learned, with its copies, and errs on the other hard ones."""

    right: np.ndarray

    def outputs(self, rows):
        return np.eye(2)[np.where(self.right[rows], rows % 2, 1 - rows % 2)]


def run(seed, late=0, uploads=(), rounds=4, after=2, copied=False, slow=0.0):
    """The strategy takes the hard items first, and each upload is harder than the last."""
    rng, rows = np.random.default_rng(seed), np.arange(ITEMS)
    copies = np.where(rng.random(ITEMS) < 0.6 * copied, rows % 100, rows)
    hard = (rng.random(ITEMS) < 0.15 + 0.4 * np.searchsorted(uploads, rows, "right") / max(1, len(uploads)))[
        copies
    ]
    labelled, taken, arms = np.zeros(ITEMS, bool), np.zeros(ITEMS, bool), {}

    def held_out(share):
        drawn = np.isin(rows, [row for row, arm in arms.items() if arm == "holdout"])
        return sampling.holdout_reserve(seed, share, copies, drawn, labelled)

    ends = [*uploads, ITEMS]
    plan = [(ends[0], 0)] * late + [(ends[0], SHARE)] * rounds + [(end, SHARE) for end in ends[1:]]
    for end, share in plan[: len(plan) - bool(uploads)] + [(ITEMS, SHARE)] * after:
        places = sampling.plan({"holdout": share}, Counter(arms.values()), BATCH)
        free = (rows < end) & ~taken
        mixer = sampling.Mixer(
            places, seed, copies, free=free, taken=taken, held_out=held_out(share), draws=True
        )
        candidates = np.flatnonzero(mixer.candidates)
        picks = candidates[np.argsort(~hard[candidates], kind="stable")][: mixer.wanted]
        batch = mixer.mix(picks.tolist(), exhausted=False)
        assert list(batch.values()).count("holdout") <= 2 * share * BATCH
        arms |= batch
        taken[list(batch)] = True
        labelled[[row for row in batch if not (hard[row] and rng.random() < slow)]] = True
    everything, reserve = np.ones(ITEMS, bool), held_out(SHARE)
    pool = PoolState(
        task=TASKS["classification"](["a", "b"]),
        answers=rows % 2,
        labelled=labelled,
        training=np.flatnonzero(labelled & ~reserve),
        population=everything,
        embedded=everything,
        complete=labelled,
        skipped=~everything,
        held_out=reserve,
        holdout_share=SHARE,
        copies=copies,
        uploads=np.array(uploads, np.int64),
        seed=seed,
        batch_size=BATCH,
        fit=lambda some: Model(~hard | with_copies(np.isin(rows, some), copies)),
    )
    return evaluate(pool).accuracy, 1 - hard[np.unique(copies)].mean()


CASES = {
    "from the start": {},
    "late": {"late": 5, "rounds": 0},
    "an upload, not yet sampled": {"uploads": [1000], "after": 0},
    "an upload, hardly sampled": {"uploads": [900], "rounds": 5, "after": 1},
    "small uploads": {"uploads": [1100, 1200, 1230, 1400, 1450], "after": 0},
    "copies": {"copied": True, "rounds": 2},
    "hard items come back late": {"slow": 0.3},
    "all at once": {"late": 2, "uploads": [900, 1200], "rounds": 1, "after": 1, "copied": True, "slow": 0.1},
}


@pytest.mark.parametrize("case", CASES)
@pytest.mark.slow
def test_the_interval_holds_93_times_in_100(case):
    found = [
        (estimate, truth)
        for estimate, truth in (run(seed, **CASES[case]) for seed in range(RUNS))
        if estimate
    ]
    held = np.mean([estimate.low <= truth <= estimate.high for estimate, truth in found])
    width = np.mean([estimate.high - estimate.low for estimate, _ in found])
    bias = np.mean([estimate.value - truth for estimate, truth in found])
    print(f"{case}: {len(found)} figures, held {held:.1%}, {width:.1%} wide, off by {bias:+.1%}")
    assert len(found) >= 0.9 * RUNS
    assert held >= 0.93
    # An interval from 0 to 1 would hold too.
    assert width < (0.5 if "not yet" in case else 0.35)


def test_the_intervals_of_r_squared_and_span_f1_hold():
    rng, size = np.random.default_rng(0), 100
    regression, spans, ones = TASKS["regression"]([]), TASKS["tokens"](["a"]), np.ones(size)
    held = Counter()
    for _ in range(RUNS):
        signal = rng.normal(size=size)
        found = score(regression, signal, signal + 0.5 * rng.laplace(size=size), ones)
        held["r_squared"] += found.low <= 1 - 0.5 / 1.5 <= found.high
        # A text's spans are all found or all missed, which makes for the widest spread.
        truth = np.array([frozenset((0, n, n + 1) for n in range(k)) for k in rng.poisson(1, size)])
        found = score(spans, np.where(rng.random(size) < 0.6, truth, frozenset()), truth, ones)
        held["span_f1"] += found.low <= 1.2 / 1.6 <= found.high
    print(held)
    assert min(held.values()) >= 0.93 * RUNS
