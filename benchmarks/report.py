"""Checks the progress report by simulation: do its intervals hold, and what is left when it says stop?

    python -m benchmarks.report DATA results.jsonl

Each run shuffles a data set, and keeps a part of it out of the pool as the truth. The queue is mixed and the
report made by the service's own functions. Finished runs are appended to the results file and not repeated.
"""

import argparse
import json
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from scipy.stats import binomtest

from nextpick.schemas.goal_settings import ModelGoal
from nextpick.schemas.reports import Report
from nextpick_engine.evaluation import report, stopping
from nextpick_engine.evaluation.scoring import Evaluation, evaluate
from nextpick_engine.pool import Floats, Rows
from nextpick_engine.tasks.base import Model
from nextpick_tools.simulation.goals import PoolModel, SimulatedPool

TRUTH_ITEMS = 3500
MOST_ITEMS = 13_500
Record = dict[str, Any]


@dataclass(frozen=True)
class Plan:
    items: int
    holdout_share: float
    control_share: float
    round_labels: int
    """Each ranking is twice as long, and is replaced halfway, as in the service."""
    rounds: int


PLANS = {
    # The strategy takes a large part of a small pool, which is when a careless holdout is most biased.
    "intervals": Plan(items=1500, holdout_share=0.2, control_share=0.2, round_labels=125, rounds=4),
    "stopping": Plan(items=7000, holdout_share=0.1, control_share=0, round_labels=250, rounds=20),
}


@dataclass(frozen=True)
class Run:
    plan: str
    dataset: str
    strategy: str
    seed: int


@cache
def load(path: Path) -> tuple[Floats, Rows]:
    with np.load(path) as file:
        kind = "embeddings" if "embeddings" in file else "images"
        inputs = np.concatenate([file[kind], file[f"test_{kind}"]])[:MOST_ITEMS]
        labels = np.concatenate([file["labels"], file["test_labels"]])[:MOST_ITEMS]
    return inputs.reshape(len(inputs), -1).astype(np.float32), np.unique(labels, return_inverse=True)[1]


def label_in_rounds(points: Floats, labels: Rows, plan: Plan, run: Run) -> Iterator[SimulatedPool]:
    classes, size = [str(index) for index in range(labels.max() + 1)], plan.items
    goal = ModelGoal.model_validate({"kind": "model"})
    pool = SimulatedPool(
        goal, points[:size], labels[:size], classes, 2 * plan.round_labels, run.seed, run.strategy
    )
    pool.holdout_share, pool.control_share = plan.holdout_share, plan.control_share
    for _ in range(plan.rounds):
        pool.answer(dict(list(pool.rank(pool.state()).items())[: plan.round_labels]))
        yield pool


def assess(pool: SimulatedPool) -> tuple[Evaluation, Report]:
    found = evaluate(pool.state())
    return found, report.report(found, stopping.advise(found), pool.in_arm("control"), 0)


def accuracy_on(model: Model, points: Floats, labels: Rows) -> float:
    assert isinstance(model, PoolModel)
    return float((model.trained.predict(points).argmax(axis=1) == labels).mean())


def simulate(folder: Path, run: Run) -> Record:
    plan = PLANS[run.plan]
    points, labels = load(folder / f"{run.dataset}.npz")
    order = np.random.default_rng(run.seed).permutation(len(labels))[: plan.items + TRUTH_ITEMS]
    points, labels, outside = points[order], labels[order], np.arange(plan.items, len(order))

    def true_accuracy(rows: Rows) -> float:
        return accuracy_on(found.pool.fit(rows), points[outside], labels[outside])

    for number, pool in enumerate(label_in_rounds(points, labels, plan, run), 1):
        if run.plan == "stopping" or number == plan.rounds:
            found, result = assess(pool)
            if run.plan == "stopping" and result.stopping.advice == "stop":
                break
    record = {"report": result.model_dump(exclude={"classes"}), "truth": true_accuracy(found.training)}
    if run.plan == "stopping":
        record["with_all_labels"] = true_accuracy(np.arange(plan.items))
    else:
        random = report.control_rows(found, pool.in_arm("control"), 0)
        record["true_advantage"] = true_accuracy(found.training[: len(random)]) - true_accuracy(random)
    return record


def width_over_wilson(report: Record) -> float:
    count, accuracy = report["holdout"]["labelled"], report["accuracy"]
    wilson = binomtest(round(accuracy["value"] * count), count).proportion_ci(method="wilson")
    return float((accuracy["high"] - accuracy["low"]) / (wilson.high - wilson.low))


def held(pairs: list[tuple[Record, float]]) -> str:
    count = sum(estimate["low"] <= truth <= estimate["high"] for estimate, truth in pairs)
    return f"{count} of {len(pairs)} ({count / len(pairs):.0%})"


def interval_cells(records: list[Record]) -> list[str]:
    reports = [record["report"] for record in records]
    errors = 100 * np.array([r["report"]["accuracy"]["value"] - r["truth"] for r in records])
    return [
        held([(r["report"]["accuracy"], r["truth"]) for r in records]),
        f"{max(map(width_over_wilson, reports)):.2f}",
        f"{errors.mean():+.1f} ± {errors.std() / len(errors) ** 0.5:.1f}",
        held([(r["report"]["control"]["advantage"], r["true_advantage"]) for r in records]),
    ]


def stopping_cells(records: list[Record]) -> list[str]:
    stopped = [record for record in records if record["report"]["stopping"]["advice"] == "stop"]
    figures = (
        ([r["report"]["labels"] + r["report"]["holdout"]["labelled"] for r in stopped], ",.0f"),
        ([100 * r["truth"] for r in stopped], ".1f"),
        ([100 * (r["with_all_labels"] - r["truth"]) for r in stopped], ".1f"),
    )
    return [
        f"{len(stopped)} of {len(records)}",
        *(f"{np.mean(v):{form}} ({min(v):{form}} to {max(v):{form}})" if v else "" for v, form in figures),
    ]


TABLES = {
    "intervals": (
        interval_cells,
        ["Accuracy held", "Widest, over Wilson's", "Mean error, points", "Advantage held"],
    ),
    "stopping": (stopping_cells, ["Stopped", "Labels", "Accuracy then, %", "Points left"]),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path, help="folder of NAME.npz files")
    parser.add_argument("results", type=Path, help="file of finished runs")
    parser.add_argument("--sets", default="banking77,fashion,letter,mnist")
    parser.add_argument("--strategy", default="margin")
    parser.add_argument("--intervals", type=int, default=40, help="runs of each set that check the intervals")
    parser.add_argument("--stopping", type=int, default=3, help="runs of each set that check the advice")
    args = parser.parse_args()
    lines = args.results.read_text().splitlines() if args.results.exists() else []
    done = {Run(**record["run"]): record for record in map(json.loads, lines)}
    names = args.sets.split(",")
    for plan, (cells, titles) in TABLES.items():
        runs = [Run(plan, name, args.strategy, seed) for seed in range(vars(args)[plan]) for name in names]
        for run in runs:
            if run not in done:
                done[run] = {"run": asdict(run), **simulate(args.data, run)}
                with args.results.open("a") as file:
                    print(json.dumps(done[run]), file=file)
        print(f"\n| Data | {' | '.join(titles)} |\n{'|---' * (len(titles) + 1)}|")
        for name in [*names, "all"] if runs else []:
            print(f"| {name} | {' | '.join(cells([done[r] for r in runs if name in (r.dataset, 'all')]))} |")


if __name__ == "__main__":
    main()
