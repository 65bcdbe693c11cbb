"""Trains the learner on the vectors of an encoder that was fine-tuned on the same labels."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property, partial
from typing import Any

import numpy as np

from nextpick.embedders.networks import Network
from nextpick.embedders.text_network import TextNetwork
from nextpick.inference import Card, OnnxModel
from nextpick_engine.errors import SelectionError
from nextpick_engine.evaluation.sampling import random_keys
from nextpick_engine.models.learner.inputs import TrainingSet
from nextpick_engine.models.learner.training import fit
from nextpick_engine.pool import Floats, Rows
from nextpick_engine.tasks.base import Answers
from nextpick_worker.data.run import Run
from nextpick_worker.jobs.learning.base import Fitted, Outputs
from nextpick_worker.jobs.learning.vectors import VectorTrainer, in_present_classes
from nextpick_worker.models.embedders import tuned, tuning
from nextpick_worker.models.embedders.encoding import encode, value_of
from nextpick_worker.models.onnx_file import to_onnx

FOLDS, FEWEST_LABELS = 3, 30
MOST_WEIGHTS = 200_000_000
"""They are stored with each tuned version, in half precision."""
_TEXTS_AT_ONCE = 1024


@dataclass(frozen=True)
class Trial:
    rows: Rows
    outputs: Floats
    """The tuned models', out of fold."""
    wins: bool
    summary: str


@dataclass
class TunedTrainer:
    frozen: VectorTrainer

    @property
    def _run(self) -> Run:
        return self.frozen.examples.run

    @cached_property
    def _embedder(self) -> dict[str, Any]:
        return dict(self._run.reader.layers["embedding"].meta["embedder"])

    def _network(self, embedder: dict[str, Any]) -> TextNetwork:
        network = tuned.load(embedder, self._run.db, self._run.pool.id, self._run.settings)
        assert isinstance(network, TextNetwork)
        return network

    def _texts(self, rows: Rows) -> list[str | None]:
        groups = self._run.reader.data_in_groups(rows.tolist())
        return [value_of(data, "text") for group in groups for data in group]

    def _vectors(self, network: Network, rows: Rows) -> Floats:
        run, vectors = self._run, np.zeros((len(rows), network.dimension), np.float32)
        for start in range(0, len(rows), _TEXTS_AT_ONCE):
            texts = self._texts(rows[start : start + _TEXTS_AT_ONCE])
            with run.monitor.phase("embed"):
                found = encode(
                    "",
                    network,
                    run.embedder_device,
                    texts,
                    run.settings,
                    lambda *_: run.monitor.tick(),
                    fast=True,
                )
            vectors[start + found.at] = found.vectors
        return vectors

    def fit(self, rows: Rows, answers: Answers, weights: Floats | None = None) -> Fitted:
        run, task, base = self._run, self.frozen.task, self._network(self._embedder)
        seed, texts = run.pool.settings.seed, [text or "" for text in self._texts(rows)]
        with run.monitor.phase("tune"):
            content = tuning.tune(base, texts, answers, run.embedder_device, seed, run.monitor.tick)
        network, digest = tuning.with_weights(base, content), hashlib.sha256(content).hexdigest()
        places = np.arange(len(rows))
        data = TrainingSet(
            embeddings=self._vectors(network, rows),
            population=places,
            rows=places,
            labels=task.targets(answers),
            task=task.name,
            class_count=len(task.classes),
            weights=weights,
            groups=self.frozen.copies[rows],
        )
        with run.monitor.phase("train"):
            model = fit(data, seed=seed, device=run.device, monitor=run.monitor)
        card = Card(task=task.name, classes=task.classes, dimension=model.dimension).model_dump()
        card |= {"embedder": self._embedder | {"tuned": digest}, "method": model.method}
        # The learner's own folds are no test, since the encoder has seen their labels.
        return Fitted(
            lambda some: model.predict(self._vectors(network, some), np.arange(len(some))),
            card,
            partial(to_onnx, model),
            tuned=(digest, content),
        )

    def open(self, onnx: bytes, card: dict[str, Any]) -> Outputs:
        model = OnnxModel(onnx, Card.model_validate(card))
        network: Callable[[], Network] = cache(partial(self._network, card["embedder"]))
        return lambda rows: in_present_classes(
            model.outputs(self._vectors(network(), rows)), card["classes"], self.frozen.task
        )

    def trial(self, rows: Rows, answers: Answers) -> Trial:
        """Both candidates learn the same folds. The holdout has no say, so it can measure the winner."""
        count = sum(one.numel() for one in tuning.tunable_weights(self._network(self._embedder)).values())
        if not 0 < count <= MOST_WEIGHTS:
            raise SelectionError(
                f"It has {count:,} weights to tune, and may have from 1 to {MOST_WEIGHTS:,}."
            )
        distinct, copy_of = np.unique(self.frozen.copies[rows], return_inverse=True)
        if len(distinct) < FEWEST_LABELS:
            raise SelectionError(
                f"That needs labels for {FEWEST_LABELS} different texts outside the holdout."
            )
        keys = random_keys(self._run.pool.settings.seed, "head", len(self.frozen.copies))[distinct]
        classes = np.zeros(len(distinct), np.int64)
        classes[copy_of] = answers
        folds = (np.lexsort([keys, classes]).argsort() % FOLDS)[copy_of]
        outputs = np.zeros((2, len(rows), len(self.frozen.task.classes)), np.float32)
        for tested in (folds == fold for fold in range(FOLDS)):
            for own, train in zip(outputs, (self.fit, self.frozen.fit), strict=True):
                own[tested] = train(rows[~tested], answers[~tested]).outputs(rows[tested])
        ours, theirs = (outputs.argmax(axis=2) == answers).mean(axis=1).tolist()
        summary = (
            f"The tuned encoder is {'kept' if ours > theirs else 'not kept'}: on {len(rows):,} labels, each "
            f"predicted out of fold, it gets {ours:.1%} right and the frozen one {theirs:.1%}."
        )
        return Trial(rows, outputs[0], ours > theirs, summary)
