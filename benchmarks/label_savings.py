"""How many labels each strategy saves against random picks.

    python -m benchmarks.label_savings DATA results.jsonl --strategies auto,margin

Each finished run is appended to the results file, and a run that is already there is not repeated. So an
interrupted benchmark resumes; after changing a strategy, use a new file.
"""

import argparse
import json
import warnings
from dataclasses import asdict, dataclass
from functools import cache
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray
from scipy.stats import sem
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression

from nextpick_engine.catalog import STRATEGIES
from nextpick_engine.pool import Pool
from nextpick_engine.select import select
from nextpick_tools.simulation.dataset import Dataset, make_dataset
from nextpick_tools.simulation.distortions import imbalanced_rows, noisy_labels
from nextpick_tools.simulation.learner import Scaler
from nextpick_tools.simulation.networks import Mlp
from nextpick_tools.simulation.plots import draw_mean, line_style
from nextpick_tools.simulation.rounds import Plan, Trial
from nextpick_tools.simulation.summary import labels_to_reach

ROUNDS = 10
NETWORK_ROUNDS = 24
NETWORK_INITIAL = 100
Curves = NDArray[np.float64]
"""Test accuracy in per cent, as (seeds, rounds)."""


@dataclass(frozen=True)
class Run:
    dataset: str
    batch: int
    long_tail: float
    label_noise: float
    strategy: str
    seed: int


@cache
def load(path: Path) -> Dataset:
    with np.load(path) as file:
        kind = "embeddings" if "embeddings" in file else "images"
        return make_dataset(file[kind], file["labels"], file[f"test_{kind}"], file["test_labels"])


def linear_curve(data: Dataset, run: Run) -> list[float]:
    """The engine gets only embeddings and labels, and a separate logistic regression judges its picks."""
    rng = np.random.default_rng(run.seed)
    rows = rng.permutation(len(data.labels))
    rows = rows[imbalanced_rows(data.labels[rows], "long-tail", run.long_tail, rng)]
    embeddings, class_count = data.inputs[rows], len(data.classes)
    answers = noisy_labels(data.labels[rows], class_count, run.label_noise, rng)
    scale = Scaler.fit(embeddings)
    test_inputs = scale(data.test_inputs)
    picked = np.empty(0, np.int64)
    curve = []
    for number in range(ROUNDS):
        labelled = np.sort(picked)
        candidates = np.setdiff1d(np.arange(len(rows)), labelled, assume_unique=True)
        pool = Pool(candidates, labelled, answers[labelled], class_count=class_count, embeddings=embeddings)
        ranking = select(pool, run.strategy, run.batch, seed=run.seed * ROUNDS + number)
        picked = np.append(picked, [pick.row for pick in ranking.picks])
        if len(np.unique(picked)) != (number + 1) * run.batch:
            raise SystemExit(f"{run} repeated an item or gave a short batch in round {number + 1}.")
        judge = LogisticRegression(C=100, max_iter=300) if np.ptp(answers[picked]) else DummyClassifier()
        judge.fit(scale(embeddings[picked]), answers[picked])
        curve.append(100 * judge.score(test_inputs, data.test_labels))
    return curve


def network_curve(data: Dataset, run: Run) -> list[float]:
    """An MLP is retrained each round. The engine gets its hidden layer and overconfident probabilities."""
    plan = Plan(
        run.batch,
        NETWORK_ROUNDS,
        initial=NETWORK_INITIAL,
        imbalance="long-tail" if run.long_tail < 1 else "none",
        imbalance_ratio=run.long_tail,
        label_noise=run.label_noise,
    )
    return [step.accuracy for step in Trial(data, Mlp(), plan, run.seed).run(run.strategy)][1:]


def measure(folder: Path, results: Path, runs: list[Run]) -> Curves:
    lines = results.read_text().splitlines() if results.exists() else []
    done = {Run(**record["run"]): record["accuracy"] for record in map(json.loads, lines)}
    for run in runs:
        if run not in done:
            data = load(folder / f"{run.dataset}.npz")
            done[run] = linear_curve(data, run) if data.inputs.ndim == 2 else network_curve(data, run)
            with results.open("a") as file:
                print(json.dumps({"run": asdict(run), "accuracy": done[run]}), file=file)
    return np.array([done[run] for run in runs])


def cell(curves: Curves, baseline: Curves) -> str:
    """Mean accuracy, the standard error of its paired difference from the baseline, and the saving."""
    text = f"{curves.mean():.1f}"
    if np.array_equal(curves, baseline):
        return text
    if len(curves) > 1:
        text += f" ± {sem((curves - baseline).mean(axis=1)):.1f}"
    rounds = range(1, curves.shape[1] + 1)
    needed = labels_to_reach(rounds, curves.mean(axis=0), baseline.mean(axis=0)[-1])
    return f"{text} ({len(rounds) / needed:.1f}×)" if needed else text


def plot(path: Path, dataset: str, batch: int, curves: dict[str, Curves]) -> None:
    figure = Figure(figsize=(6.4, 3.8), layout="constrained")
    axes = figure.subplots()
    for position, (strategy, values) in enumerate(curves.items(), -1):
        labels = batch * np.arange(1, values.shape[1] + 1)
        draw_mean(axes, labels, values, strategy, **line_style(strategy, position))
    axes.set(xlabel="Labels picked", ylabel="Test accuracy (%)")
    axes.set_title(f"{dataset}: mean of {len(values)} seeds, with 95% intervals")
    axes.legend(loc="lower right")
    figure.savefig(path, dpi=110)


def parse_arguments() -> argparse.Namespace:
    usable = [
        name for name, entry in STRATEGIES.items() if "classification" in entry.tasks and name != "score"
    ]
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path, help="folder of NAME.npz files")
    parser.add_argument("results", type=Path, help="file of finished runs")
    parser.add_argument(
        "--sets",
        default="banking77:77,letter:52,fashion:30",
        help="NAME:BATCH,...; a file of images, such as mnist:100, is run with an MLP",
    )
    parser.add_argument("--strategies", default=",".join(usable))
    parser.add_argument("--baseline", default="random")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--long-tail", type=float, default=1.0, help="share kept of the rarest class")
    parser.add_argument("--label-noise", type=float, default=0.0, help="share of wrong labels")
    parser.add_argument("--plot", type=Path, help="draw the first set's learning curves into this image")
    return parser.parse_args()


def main() -> None:
    args = parse_arguments()
    warnings.filterwarnings("ignore", "The number of unique classes")
    sets = dict(entry.split(":") for entry in args.sets.split(","))

    def curves(name: str, strategy: str) -> Curves:
        settings = (name, int(sets[name]), args.long_tail, args.label_noise, strategy)
        return measure(args.data, args.results, [Run(*settings, seed) for seed in range(args.seeds)])

    print(f"| Strategy | {' | '.join(sets)} |\n{'|---' * (len(sets) + 1)}|")
    strategies = dict.fromkeys([args.baseline, *args.strategies.split(",")])
    for strategy in strategies:
        cells = [cell(curves(name, strategy), curves(name, args.baseline)) for name in sets]
        print(f"| `{strategy}` | {' | '.join(cells)} |", flush=True)
    if args.plot:
        first = next(iter(sets))
        plot(args.plot, first, int(sets[first]), {each: curves(first, each) for each in strategies})


if __name__ == "__main__":
    main()
