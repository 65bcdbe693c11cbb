"""Averages the learner's model with a text encoder that was fine-tuned on the same labels.

The two err on different items, so their mean is safer than a choice between them by a few labels.
"""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from typing import Any

import numpy as np
import torch
from torch.nn.functional import pad

from nextpick.embedders.networks import Network
from nextpick.embedders.text_network import TextNetwork
from nextpick.inference import Card, OnnxModel
from nextpick_engine.errors import SelectionError
from nextpick_engine.evaluation.sampling import random_keys
from nextpick_engine.models import network as layers
from nextpick_engine.models.learner.model import OutOfFold, TrainedModel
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
LEAST_GAIN = 0.001
"""Less is not worth running two encoders."""
_TEXTS_AT_ONCE = 1024


@dataclass
class TunedTrainer:
    """For one set of labels. If they are fitted again with weights, the encoder is not tuned again."""

    frozen: VectorTrainer
    _tuned: tuning.Tuned | None = None

    @property
    def _run(self) -> Run:
        return self.frozen.embeddings.run

    @cached_property
    def _embedder(self) -> dict[str, Any]:
        return dict(self._run.reader.layers["embedding"].meta["embedder"])

    def _network(self, embedder: dict[str, Any]) -> TextNetwork:
        network = tuned.load(embedder, self._run.db, self._run.pool.id, self._run.settings)
        assert isinstance(network, TextNetwork)
        return network

    def _texts(self, rows: Rows) -> list[str | None]:
        return [value_of(data, "text") for data in self._run.reader.each_data(rows)]

    def _vectors(self, network: Network, rows: Rows) -> Floats:
        run, vectors = self._run, np.zeros((len(rows), network.dimension), np.float32)
        for start in range(0, len(rows), _TEXTS_AT_ONCE):
            texts = self._texts(rows[start : start + _TEXTS_AT_ONCE])
            with run.monitor.phase("embed"):
                found = encode(
                    network, run.embedder_device, texts, run.settings, lambda _: run.monitor.tick(), fast=True
                )
            vectors[start + found.at] = found.vectors
        return vectors

    def _tune(self, base: TextNetwork, rows: Rows, answers: Answers) -> tuning.Tuned:
        run, frozen = self._run, self.frozen
        if (
            not 0
            < (count := sum(one.numel() for one in tuning.tunable_weights(base).values()))
            <= MOST_WEIGHTS
        ):
            raise SelectionError(
                f"It has {count:,} weights to tune, and may have from 1 to {MOST_WEIGHTS:,}."
            )
        distinct, copy_of = np.unique(frozen.copies[rows], return_inverse=True)
        if len(distinct) < FEWEST_LABELS:
            raise SelectionError(
                f"That needs labels for {FEWEST_LABELS} different texts outside the holdout."
            )
        keys = random_keys(run.pool.settings.seed, "head", len(frozen.copies))[distinct]
        classes = np.zeros(len(distinct), np.int64)
        classes[copy_of] = answers
        folds = (np.lexsort([keys, classes]).argsort() % FOLDS)[copy_of]
        texts, vectors = [text or "" for text in self._texts(rows)], frozen.embeddings.values[rows]
        lesson = tuning.Lesson(texts, vectors.astype(np.float32), answers, len(frozen.task.classes), folds)
        with run.monitor.phase("tune"):
            return tuning.tune(base, lesson, run.embedder_device, run.pool.settings.seed, run.monitor.tick)

    def fit(self, rows: Rows, answers: Answers, weights: Floats | None = None) -> Fitted:
        base = self._network(self._embedder)
        self._tuned = found = self._tuned or self._tune(base, rows, answers)
        frozen, card = self.frozen.train(rows, answers, weights)
        model, digest = _averaged(frozen, found, rows), hashlib.sha256(found.content).hexdigest()
        network = cache(partial(tuning.paired, base, found.content))
        return Fitted(
            lambda some: model.predict(self._vectors(network(), some)),
            card | {"dimension": model.dimension, "embedder": self._embedder | {"tuned": digest}},
            partial(to_onnx, model),
            lambda: model.out_of_fold,
            tuned=(digest, found.content),
        )

    def open(self, onnx: bytes, card: dict[str, Any]) -> Outputs:
        model = OnnxModel(onnx, Card.model_validate(card))
        network: Callable[[], Network] = cache(partial(self._network, card["embedder"]))
        return lambda rows: in_present_classes(
            model.outputs(self._vectors(network(), rows)), card["classes"], self.frozen.task
        )


def _averaged(frozen: TrainedModel, found: tuning.Tuned, rows: Rows) -> TrainedModel:
    """It reads the unit vectors of `tuning.paired`, whose halves have the length 1/√2."""
    ((_, own),), width, device = frozen.parts, frozen.dimension, frozen.centre.device
    assert isinstance(own, layers.Network)
    assert frozen.out_of_fold is not None
    after, before = (0, 0, 0, width), (0, 0, width, 0)
    own = replace(own, weights=pad(own.weights, after), hidden_weights=pad(own.hidden_weights, after))
    head = replace(
        own,
        weights=pad(found.head.to(device) * frozen.scale, before),
        bias=found.bias.to(device),
        hidden_weights=own.hidden_weights[:, :1],
        hidden_bias=own.hidden_bias[:1],
        output_weights=torch.zeros_like(own.output_weights[:1]),
    )
    tested, chances = frozen.out_of_fold
    places = (order := rows.argsort())[np.searchsorted(rows, tested, sorter=order)]
    return replace(
        frozen,
        centre=pad(frozen.centre, (0, width)) / 2**0.5,
        scale=frozen.scale / 2**0.5,
        parts=[(0.5, own), (0.5, head)],
        out_of_fold=OutOfFold(tested, (chances + found.out_of_fold[places]) / 2),
    )


def judge(ours: tuple[Rows, Floats], frozen: tuple[Rows, Floats], answers: Answers) -> tuple[bool, str]:
    """Whether to keep the tuned model, and why, from both models' outputs out of fold.

    The gains in accuracy and in the Brier score are added up, since the first is noisy and the second can
    come from calibration alone. The holdout has no say, so it can measure the winner.
    """
    rows, *places = np.intersect1d(ours[0], frozen[0], return_indices=True)
    outputs, truth = np.stack([ours[1][places[0]], frozen[1][places[1]]]), answers[rows]
    right = (outputs.argmax(2) == truth).mean(1)
    outputs[:, np.arange(len(rows)), truth] -= 1
    brier = np.square(outputs).sum(2).mean(1)
    wins = bool(right[0] - right[1] + brier[1] - brier[0] > LEAST_GAIN)
    return wins, (
        f"The tuned encoder is {'kept' if wins else 'not kept'}. On {len(rows):,} labels, each predicted out "
        f"of fold, the error of the probabilities (Brier score) is {brier[0]:.3f} with it and {brier[1]:.3f} "
        f"without. The accuracy is {right[0]:.1%} with it and {right[1]:.1%} without."
    )
