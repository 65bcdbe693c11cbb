"""Multi-label: the intents of banking questions. The engine's own head supplies the uncertainty."""

from collections.abc import Iterator

import torch
from sklearn.metrics import f1_score
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits

from benchmarks.tasks import datasets
from benchmarks.tasks.experiment import Choose, Experiment, first_labels, plain, train, unlabelled, with_picks
from benchmarks.tasks.features import Arrays
from nextpick_engine.pool import Pool

BATCH = 50
ROUNDS = 6


def curve(arrays: Arrays, choose: Choose, seed: int) -> Iterator[tuple[float, float]]:
    items, embeddings, labels = int(arrays["train"]), arrays["embeddings"], arrays["labels"]
    inputs = torch.from_numpy(embeddings - embeddings[:items].mean(0)) * 4

    labelled = first_labels(items, BATCH, seed)
    for done in range(1, ROUNDS + 1):
        network = _fit(inputs[labelled], torch.from_numpy(labels[labelled]).float(), seed)
        yield len(labelled), 100 * f1_score(labels[items:], network(inputs[items:]) > 0, average="micro")
        if done < ROUNDS:
            pool = Pool(
                candidates=unlabelled(items, labelled),
                labelled=labelled,
                labels=labels[labelled],
                task="multilabel",
                class_count=labels.shape[1],
                embeddings=embeddings[:items],
            )
            labelled = with_picks(labelled, choose(pool, BATCH))


def _fit(inputs: Tensor, targets: Tensor, seed: int) -> nn.Sequential:
    def loss(logits: Tensor, rows: Tensor) -> Tensor:
        return binary_cross_entropy_with_logits(logits, targets[rows])

    return train(inputs, targets.shape[1], loss, seed, steps=150)


EXPERIMENT = Experiment(
    datasets.nlupp,
    curve,
    metric="micro F1",
    cost="questions",
    seeds=3,
    rows=plain("random", "auto", "entropy"),
)
