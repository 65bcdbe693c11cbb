"""The answers that people give for each 100 items under the goal `finish`, audit included.

    python -m benchmarks.finish banking77.npz --team 0.03,0.06,0.2
    python -m benchmarks.finish stance.csv.gz --team expert --embed

An NPZ holds `embeddings` and `labels`: a class for each item, or for multi-label a row of zeros and ones.
A gzipped CSV holds the true `label`, and either a model's `suggestion` and `confidence`, or the labels of a
`crowd` that are to be cleaned. Its `text` is read only with `--embed`.
"""

import argparse
import csv
import gzip
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from nextpick.schemas.goal_settings import FinishGoal
from nextpick_engine.labels.sources import Source
from nextpick_engine.tasks import TASKS
from nextpick_tools.simulation.files import embedded
from nextpick_tools.simulation.goals import SimulatedPool
from nextpick_tools.simulation.team import parse_team

EMBEDDER = "sentence-transformers/all-MiniLM-L6-v2"


def from_arrays(path: Path) -> dict[str, Any]:
    with np.load(path) as file:
        vectors, labels = file["embeddings"].astype(np.float32), file["labels"]
    if labels.ndim == 1:
        task, (names, truth) = "classification", np.unique(labels, return_inverse=True)
    else:
        task, names = "multilabel", np.arange(labels.shape[1])
        truth = TASKS[task]([]).decide(labels)[0]
    return {"vectors": vectors, "truth": truth, "classes": list(map(str, names)), "task_name": task}


def from_table(path: Path, *, embed: bool) -> dict[str, Any]:
    with gzip.open(path, "rt", encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    other = "crowd" if "crowd" in rows[0] else "suggestion"
    names, indexes = np.unique([[row["label"], row[other]] for row in rows], return_inverse=True)
    truth, given = indexes.reshape(-1, 2).T
    vectors = np.zeros((len(rows), 0), np.float32)
    if embed:
        vectors = embedded([(str(at), row["text"]) for at, row in enumerate(rows)], EMBEDDER, lambda *_: None)
    data = {"vectors": vectors, "truth": truth, "classes": names.tolist()}
    if other == "crowd":
        return data | {"imported": given}
    confidences = np.array([[float(row["confidence"] or "nan")] for row in rows])
    return data | {"sources": [Source(np.arange(len(rows)), given[:, None], confidences)]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("--max-error", type=float, nargs="+", default=[0.05])
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1])
    parser.add_argument("--batch-size", type=int, default=200)
    parser.add_argument("--team", type=parse_team, default="0,0,0")
    parser.add_argument("--embed", action="store_true")
    arguments = parser.parse_args()
    path = arguments.file
    data = from_arrays(path) if path.suffix == ".npz" else from_table(path, embed=arguments.embed)
    for seed, max_error in product(arguments.seeds, arguments.max_error):
        goal = FinishGoal.model_validate({"kind": "finish", "max_error": max_error})
        pool = SimulatedPool(
            goal, batch_size=arguments.batch_size, seed=seed, annotators=arguments.team, **data
        )
        figures, size = pool.run().finish, len(pool.truth)
        print(
            f"{path.name} at {goal.max_error:.0%}, seed {seed}: {100 * pool.answer_count / size:.1f} answers "
            f"for each 100 items, true error {pool.wrong_labels / size:.1%}; {figures and figures.audit}",
            flush=True,
        )


if __name__ == "__main__":
    main()
