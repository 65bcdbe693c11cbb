"""The share of a pool that people label under the goal `finish`, audit included.

    python -m benchmarks.finish banking77.npz --seeds 0 1

The file holds `embeddings` and `labels`: a class for each item, or for multi-label a row of zeros and ones.
"""

import argparse
from itertools import product
from pathlib import Path

import numpy as np

from nextpick.schemas.goal_settings import FinishGoal
from nextpick_engine.tasks import TASKS
from nextpick_tools.simulation.goals import SimulatedPool


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("--max-error", type=float, nargs="+", default=[0.05, 0.02])
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1])
    parser.add_argument("--batch-size", type=int, default=200)
    arguments = parser.parse_args()
    with np.load(arguments.file) as file:
        vectors, labels = file["embeddings"].astype(np.float32), file["labels"]
    if labels.ndim == 1:
        task, (names, truth) = "classification", np.unique(labels, return_inverse=True)
    else:
        task, names = "multilabel", np.arange(labels.shape[1])
        truth = TASKS[task]([]).decide(labels)[0]
    for seed, max_error in product(arguments.seeds, arguments.max_error):
        goal = FinishGoal.model_validate({"kind": "finish", "max_error": max_error})
        classes = list(map(str, names))
        pool = SimulatedPool(goal, vectors, truth, classes, arguments.batch_size, seed, task_name=task)
        figures = pool.run().finish
        print(
            f"{arguments.file.stem} at {goal.max_error:.0%}, seed {seed}: "
            f"people labelled {len(pool.order) / len(truth):.1%}, "
            f"true error {pool.machine_errors / len(truth):.1%}; audit {figures and figures.audit}",
            flush=True,
        )


if __name__ == "__main__":
    main()
