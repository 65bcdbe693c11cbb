"""The goal `find`, played by the service's own rule, beside ASReview's default model and a plain loop.

    python -m benchmarks.finding screening DATA --cache cache
    python -m benchmarks.finding misses DATA --cache cache
    python -m benchmarks.finding rare DATA
    python -m benchmarks.finding wait DATA

Every run starts from one random item of the class and one of another. The peer retrains as often as we do.
"""

import argparse
import math
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow.csv
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.svm import LinearSVC

from benchmarks.papers.output import print_table
from nextpick.schemas.goal_figures import FindFigures, Verdict
from nextpick.schemas.goal_settings import FindGoal
from nextpick_server.work.embedding.models import AUTO
from nextpick_tools.cli.service import local_service
from nextpick_tools.simulation.files import embedded
from nextpick_tools.simulation.goals import SimulatedPool
from nextpick_tools.simulation.team import Annotator, Team

TARGET, MISSED = 0.95, 0.05


class Enough(Exception):
    pass


def columns(path: Path) -> dict[str, list[Any]]:
    options = pyarrow.csv.ParseOptions(newlines_in_values=True)
    return dict(pyarrow.csv.read_csv(path, parse_options=options).to_pydict())


def abstracts(path: Path) -> tuple[list[str], np.ndarray]:
    """The texts of a screening set, and which of them are wanted."""
    table = columns(path)
    texts = [
        f"{title}\n{abstract}" for title, abstract in zip(table["title"], table["abstract"], strict=True)
    ]
    return texts, np.array(table["label"]) > 0


def start(truth: np.ndarray, seed: int) -> list[int]:
    rng = np.random.default_rng(seed)
    return [int(rng.choice(np.flatnonzero(truth == side))) for side in (True, False)]


def play(
    pool: SimulatedPool, until: Callable[[FindFigures], bool] = lambda _: False
) -> tuple[np.ndarray, list[FindFigures]]:
    """Whether each item read was a hit, and the figures at each step."""
    steps: list[FindFigures] = []

    def note(verdict: Verdict) -> None:
        assert verdict.find is not None
        steps.append(verdict.find)
        if until(verdict.find):
            raise Enough

    with suppress(Enough):
        pool.run(note)
    return pool.truth[pool.order] > 0, steps


def new_pool(
    vectors: Any, texts: list[str], truth: np.ndarray, batch: int, seed: int, **goal: Any
) -> SimulatedPool:
    setting = FindGoal.model_validate({"kind": "find", "class": "1"} | goal)
    reader, first = [Annotator(repeats=False)], start(truth, seed)
    return SimulatedPool(
        setting,
        vectors,
        truth.astype(int),
        ["0", "1"],
        batch,
        seed,
        texts=texts,
        annotators=reader,
        order=first,
    )


def loop(features: Any, truth: np.ndarray, fit: Any, batch: int, seed: int, wanted: int) -> np.ndarray:
    order = start(truth, seed)
    while truth[order].sum() < wanted:
        scores = fit(features[order], truth[order]).decision_function(features)
        scores[order] = -np.inf
        order += np.argsort(-scores)[: min(batch, len(truth) - len(order))].tolist()
    return truth[order]


def asreview(features: Any, hits: np.ndarray) -> Any:
    """The classifier and balancer of ASReview 3.0.8's default, ELAS u4."""
    weights = np.where(hits, 1, hits.sum() / (9.8 * (~hits).sum()))
    return LinearSVC(C=0.11).fit(features, hits, weights / weights.mean())


def loss(hits: np.ndarray, items: int) -> float:
    """ASReview's: the area above the recall curve, from 0 for the best order to 1 for the worst."""
    found, items = int(hits[2:].sum()), items - 2
    return float(np.cumsum(~hits[2:])[hits[2:]].sum() / (found * (items - found)))


def screening_sets(options: argparse.Namespace) -> Iterator[tuple[str, list[str], np.ndarray, np.ndarray]]:
    """Each one's name, texts, vectors and wanted items."""
    for path in sorted(options.data.glob("screening-*.csv.gz")):
        name, (texts, truth) = path.name.split(".")[0], abstracts(path)
        if not (kept := options.cache / f"{name}.npy").exists():
            options.cache.mkdir(parents=True, exist_ok=True)
            np.save(kept, embedded(list(zip(texts, texts, strict=True)), AUTO, lambda *_: None))
        yield name, texts, np.load(kept), truth


def to_the_stop(pool: SimulatedPool) -> list[float]:
    """The loss, the shares of items read and of answers given, the recall, and how often the range held."""
    total, items, steps = int(pool.truth.sum()), len(pool.truth), play(pool)[1]
    held = np.mean([now.left.low <= total - now.found <= now.left.high for now in steps if now.left])
    figures = [steps[-1].read / items, pool.answer_count / items, steps[-1].found / total, held]
    # For the loss, the reading goes on in the same order.
    pool.goal = pool.goal.model_copy(update={"recall": 1})
    hits = play(pool, lambda _: pool.truth[pool.order].sum() == total)[0]
    return [loss(np.append(hits, np.zeros(items - len(hits), bool)), items), *figures]


def screening(options: argparse.Namespace) -> None:
    rows = []
    for name, texts, vectors, truth in screening_sets(options):
        words = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True, max_df=0.95).fit_transform(texts)
        runs, total = [], int(truth.sum())
        for seed in range(options.seeds):
            ours, read, answers, recall, held = to_the_stop(
                new_pool(vectors, texts, truth, options.batch, seed)
            )
            sure = play(new_pool(vectors, texts, truth, 4 * options.batch, seed, guaranteed=True))[1][-1]
            peer = loss(loop(words, truth, asreview, options.batch, seed, total), len(truth))
            guaranteed = [sure.read / len(truth), sure.found >= TARGET * total]
            runs.append([ours, peer, read, answers, recall >= TARGET, *guaranteed, held])
        ours, peer, *shares = np.mean(runs, axis=0)
        rows.append([name, f"{ours:.4f}", f"{peer:.4f}", *(f"{share:.0%}" for share in shares)])
    print_table(
        ["Set", "Loss", "ASReview", "Read", "Answers", "Met", "Read, guaranteed", "Met", "Range held"], rows
    )


def overlook(team: Team, seed: int) -> None:
    """From now on, each look at a wanted item may miss it."""
    record, rng = team.record, np.random.default_rng([seed, 2])
    team.record = lambda row, who, answer: record(row, who, answer and int(rng.random() >= MISSED))  # type: ignore[method-assign]


def misses(options: argparse.Namespace) -> None:
    rows = []
    for name, texts, vectors, truth in screening_sets(options):
        runs = []
        for seed in range(options.seeds):
            pool = new_pool(vectors, texts, truth, options.batch, seed)
            overlook(pool.team, seed)
            claimed = play(pool)[1][-1].recall_at_least or 0
            runs.append([(pool.team.labels[truth] == 1).mean(), claimed, pool.answer_count / len(truth)])
        recall, claimed, answers = np.transpose(runs)
        shares = [recall.mean(), recall.min(), answers.mean()]
        counts = [f"{(recall >= least).sum()} of {len(runs)}" for least in (TARGET, claimed)]
        rows.append([name, *(f"{share:.1%}" for share in shares), *counts])
    print_table(["Set", "Recall", "Least", "Answers", "Met the target", "Met its own claim"], rows)


def rare(options: argparse.Namespace) -> None:
    table, rows = columns(options.data / "banking77-train.csv"), []
    with np.load(options.data / "banking77.npz") as data:
        vectors = data["embeddings"]
    names, sizes = np.unique(table["category"], return_counts=True)
    for name in names[np.argsort(sizes, kind="stable")[: options.classes]]:
        truth = np.array(table["category"]) == name
        wanted, reads = math.ceil(TARGET * truth.sum()), []
        for seed in range(options.seeds):
            pool = new_pool(vectors, table["text"], truth, 20, seed)
            ours = play(pool, lambda now: now.found >= wanted)[0]  # noqa: B023
            plain = LogisticRegression(C=10, class_weight="balanced").fit
            theirs = loop(vectors, truth, plain, 20, seed, wanted)
            reads.append([np.searchsorted(np.cumsum(hits), wanted) + 1 for hits in (ours, theirs)])
        rows.append([f"{name} ({truth.sum()})", *(f"{read:.0f}" for read in np.mean(reads, axis=0))])
    print_table(["Class", "Read to find 95%", "Logistic regression"], rows)


def wait(options: argparse.Namespace) -> None:
    """Through HTTP, from six answers to the order that has learned them."""
    table, rows = columns(options.data / "banking77-train.csv"), []
    with np.load(options.data / "banking77.npz") as data:
        vectors = data["embeddings"]
    answers = ["yes" if name == "card_swallowed" else "no" for name in table["category"]]
    with tempfile.TemporaryDirectory() as folder, local_service(Path(folder), private=True) as client:
        client.put_pool("heap", classes=["yes", "no"], goal={"kind": "find", "class": "yes"})
        texts = [{"text": text} for text in table["text"]]
        client.upload_arrays("heap", range(len(texts)), embeddings=vectors, data=texts)
        client.add_labels("heap", {answers.index("yes"): "yes"})

        def answer(count: int) -> float:
            started = time.perf_counter()
            items = client.next("heap", "reader", count, wait=60).data
            waited = time.perf_counter() - started
            client.add_labels("heap", {item.id: answers[int(item.id)] for item in items}, annotator="reader")
            return waited

        for read in (100, 3000):
            while client.pool("heap").counts.labelled < read:
                answer(100)
            waits = [answer(6) for _ in range(15)]
            rows.append([f"{read:,}", f"{np.median(waits):.2f}", f"{max(waits):.2f}"])
    print_table(["Items read", "Median wait, s", "Longest"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("part", choices=["screening", "misses", "rare", "wait"])
    parser.add_argument("data", type=Path, help="the folder with the screening sets and banking77")
    parser.add_argument("--cache", type=Path, default=Path("cache"), help="for the embeddings")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--batch", type=int, default=10, help="answers between two steps, in screening")
    parser.add_argument("--classes", type=int, default=8, help="how many of the rarest")
    options = parser.parse_args()
    {"screening": screening, "misses": misses, "rare": rare, "wait": wait}[options.part](options)


if __name__ == "__main__":
    main()
