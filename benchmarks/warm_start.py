"""What suggestions are worth, through a real service, when a fifth of them name a similar but wrong class.

python -m benchmarks.warm_start DATA/banking77.npz --labels 200
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np

from nextpick import Client
from nextpick_engine.pool import Floats, Rows
from tests.support.in_process import InProcess

WRONG = 0.2
BATCH = 100


def suggestions(points: Floats, labels: Rows, rng: np.random.Generator) -> Rows:
    """A wrong one names the class whose mean is nearest to that of the right class."""
    means = np.stack([points[labels == index].mean(0) for index in range(labels.max() + 1)])
    distances = np.linalg.norm(means[:, None] - means, axis=2)
    np.fill_diagonal(distances, np.inf)
    return np.where(rng.random(len(labels)) < WRONG, distances.argmin(1)[labels], labels)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path, help="With embeddings, labels, test_embeddings and test_labels.")
    parser.add_argument("--labels", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    data = np.load(options.file)
    points, labels = data["embeddings"].astype(np.float32), data["labels"].astype(np.int64)
    guesses = suggestions(points, labels, np.random.default_rng(options.seed))
    print(f"{np.mean(guesses == labels):.1%} of the suggestions are right.")

    def accuracy(pool: str) -> str:
        client.train(pool)
        found = client.predict(pool, data["test_embeddings"].astype(np.float32)).data
        return f"{np.mean(np.array([int(item.label) for item in found]) == data['test_labels']):.1%}"

    def label(pool: str) -> Rows:
        rows: list[int] = []
        while len(rows) < options.labels:
            job = client.wait(client.start_job(pool, batch_size=BATCH, seed=options.seed))
            batch = [int(result.id) for result in client.results(job)]
            client.add_labels(pool, {row: int(labels[row]) for row in batch})
            rows += batch
        return np.array(rows)

    with tempfile.TemporaryDirectory() as folder, InProcess(Path(folder)) as api, Client(api.url) as client:
        for pool in ("labels", "both"):
            client.put_pool(pool, classes=range(labels.max() + 1), auto_select=False)
            client.upload_arrays(pool, range(len(points)), embeddings=points)
        label("labels")
        print(f"Model from labels alone: {accuracy('labels')}", flush=True)
        client.add_suggestions("both", "noisy", dict(enumerate(guesses.tolist())))
        print(f"Model from suggestions alone: {accuracy('both')}", flush=True)
        wrong = (guesses != labels)[label("both")]
        print(f"Model from both: {accuracy('both')}")
        print(f"Wrong suggestions among the first {BATCH // 2} offered: {wrong[: BATCH // 2].sum()}")


if __name__ == "__main__":
    main()
