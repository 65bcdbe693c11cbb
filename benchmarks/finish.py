"""The share of a pool that people label under the goal `finish`, audit included.

    python -m benchmarks.finish banking77.npz --max-error 0.05 --seeds 0 1 2

The file holds `embeddings` and `labels`. `--baseline` takes random labels and the linear head, with the same
audit.
"""

import argparse
from pathlib import Path

import numpy as np

from nextpick.simulation.goals import Game
from nextpick_engine.models.head import Classifier
from nextpick_server.store.goal_settings import FinishGoal


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("--max-error", type=float, default=0.05)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--batch-size", type=int, default=200)
    parser.add_argument("--baseline", action="store_true")
    arguments = parser.parse_args()
    with np.load(arguments.file) as file:
        vectors = file["embeddings"].astype(np.float32)
        names, truth = np.unique(file["labels"], return_inverse=True)
    goal = FinishGoal.model_validate({"kind": "finish", "max_error": arguments.max_error})
    for seed in arguments.seeds:
        game = Game(goal, vectors, truth, list(map(str, names)), arguments.batch_size, seed)
        if arguments.baseline:
            game.strategy = "random"
            game.learner = lambda rows: Classifier(vectors, rows, truth[rows], len(names))
        figures, machine = game.play().finish, game.machine_labels
        audit = figures and figures.audit
        print(
            f"{arguments.file.stem} at {goal.max_error:.0%}, seed {seed}: "
            f"people labelled {len(game.order) / len(truth):.1%}, "
            f"true error {((machine >= 0) & (machine != truth)).mean():.1%}; audit {audit}",
            flush=True,
        )


if __name__ == "__main__":
    main()
