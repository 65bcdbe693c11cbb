"""Do the intervals of sources, comparisons and class shares hold? With `-s`, the figures are printed."""

from collections import Counter, defaultdict
from dataclasses import replace

import numpy as np
import pytest

from nextpick_engine.evaluation import random_samples, sampling
from nextpick_engine.evaluation.certificate import certified_cut
from nextpick_engine.evaluation.copies import with_copies
from nextpick_engine.evaluation.estimates import difference, proportion
from nextpick_engine.evaluation.pool_state import PoolState
from nextpick_engine.evaluation.sources import Source, Survey
from nextpick_engine.goals import audit_costs
from nextpick_engine.tasks import TASKS

RUNS, ITEMS, BATCH, SHARES = 400, 2000, 100, (0.6, 0.37, 0.03)
ROWS = np.arange(ITEMS)
NOWHERE = np.zeros(ITEMS, bool)


class Labelling:
    """Two sources that err on the hard items, and a strategy that takes those first."""

    def __init__(self, seed, errors=0.12, useless=False, copied=False, upload=ITEMS, repeated=0):
        rng = self.rng = np.random.default_rng(seed)
        self.seed, self.upload, self.arms, self.share = seed, upload, {}, 0
        self.copies = np.where(rng.random(ITEMS) < 0.4 * copied, ROWS % 200, ROWS)
        self.copies[:repeated] = ROWS[:repeated] % 5
        self.truth = rng.choice(3, ITEMS, p=SHARES)[self.copies]
        self.hardness = (rng.beta(0.3, 0.3 / errors - 0.3, ITEMS) + 0.2 * (upload <= ROWS))[self.copies]
        self.sources = [self.source("first", 1, useless), self.source("second", 1.3, useless)]
        self.labelled, self.taken = NOWHERE.copy(), NOWHERE.copy()

    def source(self, name, factor, useless):
        wrong = self.rng.random(ITEMS) < factor * self.hardness
        answers = (self.truth + wrong * self.rng.choice([1, 2], ITEMS, p=[0.8, 0.2])) % 3
        sure = (1 - self.hardness + self.rng.normal(0, 0.1, ITEMS)).clip(0, 1)
        if useless:
            answers, sure = self.rng.permutation(answers), self.rng.permutation(sure)
        return Source(name, ~NOWHERE, answers, sure, NOWHERE)

    def overconfident(self):
        """As a language model is: a few round figures near 1 that say little, and a rare low one."""
        for at, one in enumerate(self.sources):
            noisy = one.confidences + self.rng.normal(0, 0.5, ITEMS)
            sure = np.array([0.2, 0.9, 0.95, 1])[np.digitize(noisy, [-0.3, 0.6, 1.2])]
            self.sources[at] = replace(one, answers=one.answers[self.copies], confidences=sure[self.copies])
        return self

    def arm(self, name):
        return np.isin(ROWS, [row for row, arm in self.arms.items() if arm == name])

    def held_out(self):
        return sampling.holdout_reserve(
            self.seed, self.share, self.copies, self.arm("holdout"), self.labelled
        )

    def queue(self, batches, holdout=0, control=0, slow=0, after_upload=True):
        self.share = holdout
        for _ in range(batches):
            shares = {"holdout": holdout, "control": control}
            places = sampling.plan(shares, Counter(self.arms.values()), BATCH)
            free = ~self.taken & (after_upload | (self.upload > ROWS))
            mixer = sampling.Mixer(
                places,
                self.seed,
                self.copies,
                free=free,
                taken=self.taken,
                held_out=self.held_out(),
                draws=True,
            )
            candidates = np.flatnonzero(mixer.candidates)
            picks = candidates[np.argsort(-self.hardness[candidates])][: mixer.wanted]
            self.arms |= (batch := mixer.mix(picks.tolist(), exhausted=False))
            rows = np.array(list(batch))
            self.taken[rows] = True
            self.labelled[rows[self.rng.random(len(rows)) >= slow * self.hardness[rows]]] = True
        return self

    def audit(self, max_error):
        """It ends as soon as the planned part of the pool is certified, so a lucky run ends early."""
        first, rows = self.sources[0], np.flatnonzero(~self.labelled)
        rows = rows[np.argsort(-first.confidences[rows])]
        test, forecast = audit_costs.plan(
            1 - first.confidences[rows], int(max_error * ITEMS), 0.03, 0.7, self.seed
        )
        wrong = (first.answers != self.truth)[rows[test.draws]]
        ends = range(20, 600, 20)
        end = next((n for n in ends if certified_cut(test, wrong[:n]) >= forecast.cut), ends[-1])
        self.labelled[rows[test.draws[:end]]] = self.labelled[rows[forecast.cut :]] = True
        self.audited = test, rows
        return self

    def survey(self):
        pool = PoolState(
            task=TASKS["classification"](["a", "b", "c"]),
            answers=np.where(self.labelled, self.truth, -1),
            labelled=self.labelled,
            training=ROWS[:0],
            population=~NOWHERE,
            embedded=NOWHERE,
            complete=self.labelled,
            skipped=NOWHERE,
            held_out=self.held_out(),
            holdout_share=self.share,
            copies=self.copies,
            uploads=np.array([self.upload] if self.upload < ITEMS else [], np.int64),
            seed=self.seed,
            batch_size=BATCH,
            fit=None,
        )
        samples = random_samples.from_queue(pool, self.arm("control"))
        if hasattr(self, "audited"):
            samples.append(random_samples.from_audit(pool, *self.audited))
        drawn = np.any([one.drawn for one in samples], axis=0) & with_copies(self.labelled, self.copies)
        return Survey(pool, samples, self.sources), len(np.unique(self.copies[drawn]))


CASES = {
    "a holdout": lambda seed: Labelling(seed).queue(4, holdout=0.25),
    "a holdout of 30": lambda seed: Labelling(seed).queue(1, holdout=0.3),
    "a late holdout": lambda seed: Labelling(seed).queue(4).queue(2, holdout=0.2),
    "a holdout and a control": lambda seed: Labelling(seed).queue(4, holdout=0.15, control=0.15),
    "useless sources": lambda seed: Labelling(seed, useless=True).queue(4, holdout=0.25),
    "overconfident sources": lambda seed: Labelling(seed, errors=0.25).overconfident().queue(1, holdout=0.3),
    "overconfident sources and five items with 40 copies": lambda seed: (
        Labelling(seed, errors=0.25, repeated=200).overconfident().queue(1, holdout=0.6)
    ),
    "an audit": lambda seed: Labelling(seed).queue(1).audit(0.05),
    "an audit of nearly perfect sources": lambda seed: Labelling(seed, errors=0.02).audit(0.05),
    "a holdout and an audit": lambda seed: Labelling(seed).queue(2, holdout=0.25).audit(0.05),
    "a late holdout, an upload, copies and slow answers": lambda seed: (
        Labelling(seed, copied=True, upload=1500)
        .queue(1, after_upload=False)
        .queue(2, holdout=0.25, slow=0.2, after_upload=False)
        .queue(1, holdout=0.25, slow=0.2)
    ),
}


def figures(run):
    """For each question: the estimate, the truth, and the estimate of a uniform sample of as many labels."""
    survey, count = run.survey()
    first, second = (source.answers == run.truth for source in run.sources)
    plain, shares, (pair,) = run.rng.permutation(ITEMS)[:count], survey.class_shares(), survey.comparisons()
    assert sum(one.share.value for one in shares) == pytest.approx(1)
    assert all(one.share.low <= one.share.value <= one.share.high for one in shares)
    ahead, behind = (first, second) if pair.source == "first" else (second, first)
    yield "accuracy", survey.results()[0].accuracy, first.mean(), proportion(first[plain])
    lead = ahead.mean() - behind.mean()
    yield "advantage", pair.advantage, lead, difference(ahead[plain], behind[plain], np.ones(count))
    for name, index in (("common class", 0), ("rare class", 2)):
        yield name, shares[index].share, np.mean(run.truth == index), proportion(run.truth[plain] == index)


@pytest.mark.parametrize("case", CASES)
@pytest.mark.slow
def test_the_intervals_hold_93_times_in_100(case):
    found = defaultdict(list)
    for seed in range(RUNS):
        for question, ours, truth, plain in figures(CASES[case](seed)):
            held = ours.low - 1e-9 <= truth <= ours.high + 1e-9
            found[question].append((held, ours.high - ours.low, plain.high - plain.low, ours.value - truth))
    means = {question: np.mean(runs, axis=0) for question, runs in found.items()}
    for question, (held, width, plain, bias) in means.items():
        print(
            f"\n{case}, {question}: held {held:.1%}, {width:.1%} wide, plain {plain:.1%}, off {bias:+.1%}",
            end="",
        )
    assert min(held for held, *_ in means.values()) >= 0.93
    if "slow" not in case:
        assert means["common class"][1] < (1.1 if "useless" in case else 0.95) * means["common class"][2]
        assert means["accuracy"][1] < 1.1 * means["accuracy"][2]
    if "overconfident" in case:
        _, widths, plain, _ = np.transpose(found["accuracy"])
        assert widths.max() < 1.5 * plain.max()
