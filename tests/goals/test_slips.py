"""The goals with people who slip, judged by the true labels. With `-s`, the counts are printed."""

import numpy as np
import pytest

from nextpick.schemas.goal_settings import FindGoal, FinishGoal, ModelGoal
from nextpick_engine.labels.sources import Source
from nextpick_tools.simulation.goals import SimulatedPool
from nextpick_tools.simulation.team import Annotator
from tests.goals.pools import overlapping
from tests.goals.test_guarantee import ALLOWED, CLASSES, ITEMS, FixedModel, honest, overconfident

NAMES = list("abcd")
TEAMS = {
    "uneven": [Annotator(0.03), Annotator(0.06), Annotator(0.2)],
    "spammer": [Annotator(0.05), Annotator(0.08), Annotator(0.75)],
    "confused class": [Annotator(0.05), Annotator(0.05), Annotator(0.03, confuses={0: 1})],
    "late joiner": [Annotator(0.04), Annotator(0.08), Annotator(0.3, joins_at=200)],
    "alone": [Annotator(0.1, repeats=False)],
}


def pool_with(goal, case, annotators, seed, **more):
    rng = np.random.default_rng(seed)
    claimed, wrong, _ = case(rng)
    truth = rng.integers(CLASSES, size=ITEMS)
    model = FixedModel((truth + wrong * rng.integers(1, CLASSES, size=ITEMS)) % CLASSES, claimed)
    vectors = np.zeros((ITEMS, 1), np.float32)
    more = {"annotators": annotators, "learner": lambda _: model, "order": list(range(50))} | more
    return SimulatedPool(goal, vectors, truth, NAMES, 150, seed, "least-confidence", **more), model


@pytest.mark.slow
def test_at_most_30_of_400_exports_have_more_wrong_labels_than_certified():
    misses = {}
    for number, (name, team) in enumerate(TEAMS.items()):
        wrong, answers = [], []
        for seed in range(80):
            case = overconfident if seed % 2 else honest
            pool, _ = pool_with(FinishGoal(kind="finish"), case, team, 1000 * number + seed)
            assert pool.run().finish.certificate.reference == "team"
            wrong.append(pool.wrong_labels)
            answers.append(pool.answer_count)
        misses[name] = sum(count > ALLOWED for count in wrong)
        print(f"{name}: {misses[name]} missed; {np.mean(wrong):.0f} wrong, {np.mean(answers):.0f} answers")
        # Asking three people about everything would pass too.
        assert np.mean(answers[::2]) < 1.2 * ITEMS
    assert sum(misses.values()) <= 30
    assert max(misses.values()) < 10


@pytest.mark.parametrize("seed", range(3))
def test_a_team_that_never_slips_is_asked_again_only_where_it_contradicts_or_the_audit_draws(seed):
    vectors, truth = overlapping(400)
    goal = FinishGoal(kind="finish", max_error=0.1)
    pool = SimulatedPool(goal, vectors, truth, NAMES[:3], 50, seed, annotators=[Annotator()] * 3)
    figures = pool.run().finish.audit
    audit = pool.audit
    drawn_again = audit.by_person[audit.test.draws[: figures.labelled]].sum()
    contradicted = (pool.labelled[audit.rows] & (audit.answers != truth[audit.rows])).sum()
    assert 0 < pool.answer_count - len(pool.order) <= drawn_again + contradicted


def test_an_expert_cleans_imported_labels_without_seeing_them_all():
    rng = np.random.default_rng(0)
    truth = pool_with(FinishGoal(kind="finish"), honest, [Annotator()], 3)[0].truth
    imported = (truth + (rng.random(ITEMS) < 0.15) * rng.integers(1, CLASSES, size=ITEMS)) % CLASSES
    expert = [Annotator(is_expert=True)]
    pool, _ = pool_with(FinishGoal(kind="finish"), honest, expert, 3, imported=imported, order=[])
    certificate = pool.run().finish.certificate
    assert (certificate.reference, certificate.machine_labels) == ("experts", 0)
    assert pool.wrong_labels <= ALLOWED < (imported != truth).sum()
    assert pool.answer_count < 0.6 * ITEMS


def test_slips_in_the_holdout_are_not_counted_against_the_model():
    held, gaps = 0, []
    for seed in range(10):
        pool, model = pool_with(
            ModelGoal(kind="model", accuracy=0.8), honest, TEAMS["uneven"], seed, order=[]
        )
        accuracy, true = pool.run().model.accuracy, (model.answers == pool.truth).mean()
        held += accuracy.low <= true <= accuracy.high
        gaps.append(accuracy.value - true)
    assert held >= 9
    assert abs(np.mean(gaps)) < 0.03


def test_a_search_meets_its_recall_though_wanted_items_are_overlooked_at_first():
    recalls = []
    for seed in range(4):
        rng = np.random.default_rng(seed)
        truth = (rng.permutation(800) < 120).astype(int)
        vectors = rng.normal(size=(800, 6)).astype(np.float32)
        vectors[:, 0] += 4 * truth
        goal = FindGoal.model_validate({"kind": "find", "class": "rare"})
        pool = SimulatedPool(
            goal, vectors, truth, ["other", "rare"], 40, seed, annotators=[Annotator(repeats=False)]
        )
        for row in np.flatnonzero(truth).tolist()[:10]:
            pool.order.append(row)
            pool.team.record(row, 0, int(len(pool.order) == 1))
        verdict = pool.run()
        recalls.append(pool.team.labels[truth == 1].clip(0).mean())
        assert verdict.state == "reached"
        assert verdict.find.recall_at_least <= recalls[-1]
    assert min(recalls) >= 0.95


def share_labelled(seed, make_sources, *, learner):
    goal, expert = FinishGoal(kind="finish"), [Annotator(is_expert=True)]
    pool, model = pool_with(goal, honest, expert, seed, order=[])
    pool.sources = make_sources(np.random.default_rng(seed + 99), pool.truth, model)
    if not learner:
        pool.vectors = pool.vectors[:, :0]
    pool.run()
    return pool.answer_count / ITEMS, pool.wrong_labels > ALLOWED


def source(answers, confidences):
    return Source(np.arange(ITEMS), answers[:, None], confidences[:, None])


def guessing(rng, truth, model):
    return [source(rng.integers(CLASSES, size=ITEMS), rng.uniform(0.9, 1, ITEMS))]


def misleading(rng, truth, model):
    """Sure of itself where it repeats the learner's errors."""
    return [source(model.answers, np.where(rng.random(ITEMS) < 0.5, 0.99, model.claimed))]


def expert_on_the_hard_ones(rng, truth, model):
    right = rng.random(ITEMS) < 0.95
    return [*guessing(rng, truth, model), source((truth + ~right) % CLASSES, np.full(ITEMS, np.nan))]


def test_a_good_source_saves_labels_and_a_bad_one_costs_few():
    cases = (lambda *_: [], guessing, misleading, expert_on_the_hard_ones)
    none, *bad, good = (
        np.mean([share_labelled(s, case, learner=True)[0] for s in range(12)]) for case in cases
    )
    assert max(bad) < 1.1 * none
    assert good < 0.8 * none


def test_suggestions_alone_are_certified_without_vectors():
    def overrated(rng, truth, model):
        return [source(model.answers, 1 - model.claimed / 20)]

    shares, misses = zip(*(share_labelled(seed, overrated, learner=False) for seed in range(10)), strict=True)
    assert np.mean(shares) < 0.45
    assert sum(misses) <= 1
