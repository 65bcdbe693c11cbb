"""The share of a pool that people label under the goal `finish`, audit included.

    python -m benchmarks.finish banking77.npz --seeds 0 1

The file holds `embeddings` and `labels`.
"""

import argparse
from functools import cache, partial
from itertools import product
from pathlib import Path

import numpy as np

from nextpick.schemas.goal_settings import FinishGoal
from nextpick_tools.simulation.goals import Game, Learned
from nextpick_worker.jobs.goals.situation import Model


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("--max-error", type=float, nargs="+", default=[0.05, 0.02])
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1])
    parser.add_argument("--batch-size", type=int, default=200)
    arguments = parser.parse_args()
    with np.load(arguments.file) as file:
        vectors = file["embeddings"].astype(np.float32)
        names, truth = np.unique(file["labels"], return_inverse=True)

    @cache
    def learn(rows: tuple[int, ...], seed: int) -> Model:
        """Under one seed, a stricter goal begins by training the same models."""
        return Learned(game, np.array(rows), seed)

    for seed, max_error in product(arguments.seeds, arguments.max_error):
        goal = FinishGoal.model_validate({"kind": "finish", "max_error": max_error})
        game = Game(goal, vectors, truth, list(map(str, names)), arguments.batch_size, seed)
        game.learner = partial(lambda rows, seed: learn(tuple(rows), seed), seed=seed)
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
