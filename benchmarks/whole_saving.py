"""Checks the report's saving for the whole run by simulation: does its interval hold the truth?

    python -m benchmarks.whole_saving DATA

The truth is where the mean learning curve of random labels reaches the run's accuracy. Both are measured on
items that are in no pool.
"""

import argparse
from collections.abc import Iterator
from itertools import product
from pathlib import Path

import numpy as np

from benchmarks.report import TRUTH_ITEMS, Plan, Run, accuracy_on, assess, label_in_rounds, load
from nextpick.schemas.reports import Saving
from nextpick_engine.evaluation.control import labels_to_reach
from nextpick_engine.models.learner.inputs import TrainingSet
from nextpick_engine.models.learner.training import fit
from nextpick_engine.pool import Floats, Rows
from nextpick_tools.simulation.goals import PoolModel

ITEMS = 4000
PLANS = {
    "600 labels, shares 0.1 and 0.1": Plan(ITEMS, 0.1, 0.1, round_labels=100, rounds=6),
    "1,000 labels, shares 0.2 and 0.3": Plan(ITEMS, 0.2, 0.3, round_labels=200, rounds=5),
}
STRATEGIES = ("margin", "entropy", "random")
COUNTS = (100, 200, 350, 550, 800, 1200, 1800, 2700, ITEMS)
DRAWS = 4


def trials(points: Floats, labels: Rows, seeds: range) -> Iterator[tuple[str, Saving, float]]:
    """The plan, what the report said, and the true saving."""
    rng = np.random.default_rng(seeds.start)
    outside, inside = np.split(rng.permutation(len(labels)), [TRUTH_ITEMS])

    def accuracy(rows: Rows) -> float:
        model = fit(
            TrainingSet(points, inside[:ITEMS], rows, labels[rows], class_count=int(labels.max()) + 1)
        )
        return accuracy_on(PoolModel(model, points), points[outside], labels[outside])

    draws = [rng.permutation(inside) for _ in range(DRAWS)]
    curve = np.mean([[accuracy(draw[:count]) for count in COUNTS] for draw in draws], axis=0)
    for name, strategy, seed in product(PLANS, STRATEGIES, seeds):
        rows = rng.permutation(inside)[:ITEMS]
        *_, pool = label_in_rounds(points[rows], labels[rows], PLANS[name], Run(name, "", strategy, seed))
        found, result = assess(pool)
        saving = result.saving
        assert saving is not None
        needed = labels_to_reach(COUNTS, curve, accuracy_on(found.model, points[outside], labels[outside]))
        yield name, saving, needed - saving.labels_spent


def cells(found: list[tuple[Saving, float]]) -> list[str]:
    low, value, high, truth = np.array(
        [
            np.add(
                [one.labels_saved.low, one.labels_saved.value, one.labels_saved.high, true], one.labels_spent
            )
            for one, true in found
        ]
    ).T
    return [
        f"{((low <= truth) & (truth <= high)).sum()} of {len(found)}",
        f"{np.median(high / low):.1f}",
        f"{np.exp(np.median(np.abs(np.log(value / truth)))):.2f}",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path, help="folder of NAME.npz files")
    parser.add_argument("--sets", default="banking77,fashion,letter,mnist")
    parser.add_argument("--runs", type=int, default=4, help="for each set, plan and strategy")
    parser.add_argument("--seed", type=int, default=300)
    args = parser.parse_args()
    print("| Data | Plan | Held the truth | Upper over lower end | Typically off by a factor of |")
    print("|---|---|---|---|---|")
    everything: dict[str, list[tuple[Saving, float]]] = {plan: [] for plan in PLANS}
    for name in args.sets.split(","):
        found = list(trials(*load(args.data / f"{name}.npz"), range(args.seed, args.seed + args.runs)))
        for plan in PLANS:
            own = [(saving, truth) for its_plan, saving, truth in found if its_plan == plan]
            everything[plan] += own
            print(f"| {name} | {plan} | {' | '.join(cells(own))} |", flush=True)
    for plan, own in everything.items():
        print(f"| all | {plan} | {' | '.join(cells(own))} |")


if __name__ == "__main__":
    main()
