"""What the learner gains over plain models on the same labels, and how long it takes.

    python -m benchmarks.learner gain DATA PICKS --sets banking77:77,letter:52,fashion:30
    python -m benchmarks.learner selection DATA --sets letter:52,fashion:30
    python -m benchmarks.learner tables DATA --sets credit_data,concrete
    python -m benchmarks.learner multilabel DATA --sets nlupp
    python -m benchmarks.learner time

DATA holds NAME.npz files. PICKS is a folder that keeps the strategies' picks between runs.
"""

import argparse
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import (
    GradientBoostingClassifier,
    GradientBoostingRegressor,
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
)
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score, r2_score
from sklearn.multiclass import OneVsRestClassifier

from nextpick_engine.models.learner.inputs import TrainingSet
from nextpick_engine.models.learner.training import fit
from nextpick_engine.pool import Floats, Pool, Rows
from nextpick_engine.select import select
from nextpick_tools.simulation.summary import labels_to_reach

ROUNDS = (1, 2, 3, 5, 10)
TABLE_LABELS = 600
MULTILABEL_LABELS = (100, 300, 1000)


class Data:
    def __init__(self, path: Path) -> None:
        with np.load(path) as file:
            self.points, self.test_points = (
                file[key].astype("f4") for key in ("embeddings", "test_embeddings")
            )
            self.labels, self.test_labels = file["labels"], file["test_labels"]
        self.task = "regression" if self.labels.dtype.kind == "f" else "classification"
        if self.labels.ndim == 2:
            self.task, self.class_count = "multilabel", self.labels.shape[1]
        elif self.task == "classification":
            self.labels = self.labels.astype(np.int64)
            self.class_count = int(self.labels.max()) + 1
        else:
            self.class_count = 0

    def random_rows(self, count: int, seed: int) -> Rows:
        return np.random.default_rng(seed).permutation(len(self.labels))[:count]

    def learned(self, rows: Rows, seed: int, *, tabular: bool = False) -> Floats:
        """The learner's predictions for the test set, which it has not seen even without labels."""
        rows, everything = np.sort(rows), np.arange(len(self.labels))
        data = TrainingSet(
            self.points, everything, rows, self.labels[rows], self.task, self.class_count, tabular=tabular
        )
        return fit(data, seed=seed).predict(self.test_points)

    def linear(self, rows: Rows) -> np.ndarray:
        """The labels that logistic regression gives the test set."""
        centre, scale = self.points.mean(0), np.sqrt(self.points.var(0).sum())
        judge = LogisticRegression(C=100, max_iter=300) if self.labels[rows].std() else DummyClassifier()
        judge = OneVsRestClassifier(judge) if self.task == "multilabel" else judge
        judge.fit((self.points[rows] - centre) / scale, self.labels[rows])
        return judge.predict((self.test_points - centre) / scale)


def picks(data: Data, strategy: str, batch: int, seed: int, kept: Path) -> Rows:
    """Ten rounds from no labels, as in `label_savings`."""
    if not kept.exists():
        order, picked = data.random_rows(len(data.labels), seed), np.empty(0, np.int64)
        points, labels = data.points[order], data.labels[order]
        for number in range(ROUNDS[-1]):
            labelled = np.sort(picked)
            candidates = np.setdiff1d(np.arange(len(order)), labelled)
            pool = Pool(
                candidates, labelled, labels[labelled], class_count=data.class_count, embeddings=points
            )
            ranking = select(pool, strategy, batch, seed=seed * ROUNDS[-1] + number)
            picked = np.append(picked, [pick.row for pick in ranking.picks])
        kept.parent.mkdir(parents=True, exist_ok=True)
        np.save(kept, order[picked])
    return np.load(kept)


def calibration_error(probabilities: Floats, labels: Rows) -> float:
    """The mean gap between confidence and accuracy, over ten equal bins of confidence."""
    confidence = probabilities.max(1)
    gaps = confidence - (probabilities.argmax(1) == labels)
    return float(np.abs(np.bincount((10 * confidence).astype(int).clip(max=9), gaps)).sum() / len(labels))


def gain(args: argparse.Namespace) -> None:
    print("| Set | Linear | Learner | Mean gain | Last gain | Labels for random's last | Calibration error |")
    for name, size in (entry.split(":") for entry in args.sets.split(",")):
        data, batch, runs, randoms = Data(args.data / f"{name}.npz"), int(size), [], []
        for seed in range(args.seeds):
            active, random = (
                picks(data, strategy, batch, seed, args.picks / f"{name}-{batch}-{strategy}-{seed}.npy")
                for strategy in ("auto", "random")
            )
            randoms.append(100 * np.mean(data.linear(random) == data.test_labels))
            for rows in (active[: number * batch] for number in ROUNDS):
                learned = data.learned(rows, seed)
                right = [
                    100 * np.mean(said == data.test_labels) for said in (data.linear(rows), learned.argmax(1))
                ]
                runs.append([*right, calibration_error(learned, data.test_labels)])
        linear, learner, errors = np.reshape(runs, (args.seeds, len(ROUNDS), 3)).mean(0).T
        needed = labels_to_reach(ROUNDS, learner, np.mean(randoms))
        cells = [
            name,
            *(" ".join(f"{each:.1f}" for each in curve) for curve in (linear, learner)),
            f"{np.mean(learner - linear):+.1f}",
            f"{learner[-1] - linear[-1]:+.1f}",
            f"{needed / ROUNDS[-1]:.0%}" if needed else "never",
            " ".join(f"{each:.3f}" for each in errors),
        ]
        print(f"| {' | '.join(cells)} |", flush=True)


def selection(args: argparse.Namespace) -> None:
    """`auto` by the learner's doubts in place of the head's. The learner is the judge of both."""
    print("| Set | Accuracy by the head's picks | By the learner's | Times as long |")
    for name, size in (entry.split(":") for entry in args.sets.split(",")):
        data, runs = Data(args.data / f"{name}.npz"), []
        for seed in range(args.seeds):
            runs.append([_five_rounds(data, int(size), seed, by_learner=own) for own in (False, True)])
        (head, quick), (learner, slow) = np.mean(runs, 0)
        print(f"| {name} | {head:.1f} | {learner:.1f} | {slow / quick:.1f} |", flush=True)


def _five_rounds(data: Data, batch: int, seed: int, *, by_learner: bool) -> tuple[float, float]:
    """The test accuracy at the end, and the CPU seconds of picking."""
    everything, rows, start = np.arange(len(data.labels)), np.empty(0, np.int64), time.process_time()
    for number in range(5):
        doubts, labels = None, data.labels[rows]
        if by_learner and number:
            model = fit(TrainingSet(data.points, everything, rows, labels, class_count=data.class_count))
            doubts = model.predict(data.points)
        pool = Pool(
            np.setdiff1d(everything, rows),
            rows,
            labels,
            class_count=data.class_count,
            embeddings=data.points,
            probabilities=doubts,
        )
        rows = np.union1d(
            rows, [pick.row for pick in select(pool, "auto", batch, seed=5 * seed + number).picks]
        )
    seconds = time.process_time() - start
    return 100 * float(np.mean(data.learned(rows, seed).argmax(1) == data.test_labels)), seconds


def tables(args: argparse.Namespace) -> None:
    print("| Table | Learner | GradientBoosting | HistGradientBoosting |")
    for name in args.sets.split(","):
        data, runs = Data(args.data / f"{name}.npz"), []
        for seed in range(args.seeds):
            rows = data.random_rows(TABLE_LABELS, seed)
            learned = data.learned(rows, seed, tabular=True)
            if data.task == "regression":
                score = r2_score(data.test_labels, learned)
                peers = GradientBoostingRegressor, HistGradientBoostingRegressor
            else:
                score = np.mean(learned.argmax(1) == data.test_labels)
                peers = GradientBoostingClassifier, HistGradientBoostingClassifier
            fitted = (peer(random_state=seed).fit(data.points[rows], data.labels[rows]) for peer in peers)
            runs.append([score, *(peer.score(data.test_points, data.test_labels) for peer in fitted)])
        print(f"| {name} | {' | '.join(f'{100 * each:.1f}' for each in np.mean(runs, 0))} |", flush=True)


def multilabel(args: argparse.Namespace) -> None:
    print("| Set | Labels | Linear micro-F1 | Learner |")
    for name in args.sets.split(","):
        data = Data(args.data / f"{name}.npz")
        for count in MULTILABEL_LABELS:
            runs = []
            for seed in range(args.seeds):
                rows = data.random_rows(count, seed)
                said = data.linear(rows), data.learned(rows, seed) > 0.5
                runs.append([100 * f1_score(data.test_labels, each, average="micro") for each in said])
            print(
                f"| {name} | {count} | {' | '.join(f'{each:.1f}' for each in np.mean(runs, 0))} |", flush=True
            )


def timings(args: argparse.Namespace) -> None:
    """On overlapping Gaussian clusters in a memory-mapped file, as a worker holds a pool."""
    rng, width, classes = np.random.default_rng(0), 384, 77
    centres = 0.2 * rng.standard_normal((classes, width), np.float32)
    labels = rng.integers(classes, size=1_000_000)
    print("| Items | Labels | CPU seconds |")
    with tempfile.TemporaryFile() as file:
        points = np.memmap(file, np.float32, "w+", shape=(len(labels), width))
        for block in np.array_split(np.arange(len(labels)), 100):
            points[block] = centres[labels[block]] + rng.random((len(block), width), np.float32) * 3.5
        for items, count in ((10_000, 770), (10_000, 10_000), (1_000_000, 770), (1_000_000, 100_000)):
            start = time.process_time()
            fit(TrainingSet(points, np.arange(items), np.arange(count), labels[:count], class_count=classes))
            print(f"| {items:,} | {count:,} | {time.process_time() - start:.1f} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    commands = parser.add_subparsers(required=True)
    commands.add_parser("time").set_defaults(run=timings)
    for run in (gain, selection, tables, multilabel):
        command = commands.add_parser(run.__name__)
        command.set_defaults(run=run)
        command.add_argument("data", type=Path)
        command.add_argument("--sets", required=True)
        command.add_argument("--seeds", type=int, default=2)
        if run is gain:
            command.add_argument("picks", type=Path)
    args = parser.parse_args()
    warnings.filterwarnings("ignore", "The number of unique classes|Label .* is present in all")
    args.run(args)


if __name__ == "__main__":
    main()
