"""Trains the tagger of a pool of spans on the vectors of its words."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from nextpick.embedders.spans import decode
from nextpick.embedders.words import Words
from nextpick.inference import Card, OnnxModel
from nextpick_engine.evaluation.sampling import random_keys
from nextpick_engine.models.learner.model import TrainedModel
from nextpick_engine.pool import Floats, Rows
from nextpick_engine.tasks.base import Answers
from nextpick_worker.jobs.heads.base import read_labelled
from nextpick_worker.jobs.heads.spans import Texts
from nextpick_worker.jobs.learning.base import Fitted, Outputs
from nextpick_worker.models.heads import tagger
from nextpick_worker.models.onnx_file import to_onnx

FOLDS = 4
_TEXTS_AT_ONCE = 128


@dataclass
class SpanTrainer:
    texts: Texts
    copies: Rows

    def fit(self, rows: Rows, answers: Answers, weights: Floats | None = None) -> Fitted:
        pool, files, encoder = self.texts.readings.run.pool, self.texts.files, self.texts.encoder
        # If they do not all fit in memory, a random part of them does.
        rows = rows[np.argsort(random_keys(pool.settings.seed, "head", pool.row_count)[rows])]
        words = read_labelled(self.texts.readings, rows)
        network = self.texts.train(words)
        card = Card(
            task=pool.task.name,
            classes=pool.classes,
            dimension=encoder.width,
            embedder=files.embedder,
            embedder_is_tagger=bool(encoder.tags),
        )
        centre = network.bias.new_zeros(encoder.width)
        model = TrainedModel(pool.task.name, centre, 1, [(1, network)], "tagger")
        return Fitted(
            partial(self._outputs, partial(tagger.probabilities, network), pool.classes),
            card.model_dump() | {"method": model.method},
            partial(to_onnx, model),
            partial(self._out_of_fold, np.array(list(words), np.int64)),
        )

    def open(self, onnx: bytes, card: dict[str, Any]) -> Outputs:
        model = OnnxModel(onnx, Card.model_validate(card))
        return partial(
            self._outputs, lambda texts: [model.outputs(one.vectors) for one in texts], card["classes"]
        )

    def _outputs(
        self, tag: Callable[[list[Words]], list[Floats]], classes: Sequence[str], rows: Rows
    ) -> list[Any]:
        """A text that was not read whole has no chance of being right."""
        found: dict[int, Any] = {}
        for start in range(0, len(rows), _TEXTS_AT_ONCE):
            with self.texts.readings.run.monitor.phase("embed"):
                read = self.texts.readings.read(rows[start : start + _TEXTS_AT_ONCE])
            for (row, words), chances in zip(
                read.items(), tag([*read.values()]) if read else (), strict=True
            ):
                right = float(chances.max(axis=1).prod()) if words.is_whole else 0.0
                found[row] = decode(words.offsets, chances, classes), right
        return [found.get(row, ([], 0.0)) for row in rows.tolist()]

    def _out_of_fold(self, rows: Rows) -> tuple[Rows, list[Any]] | None:
        folds = np.unique(self.copies[rows], return_inverse=True)[1] % FOLDS
        if folds.max() < FOLDS - 1:
            return None
        parts = [self.fit(rows[folds != n], rows[:0]).outputs(rows[folds == n]) for n in range(FOLDS)]
        return rows[np.argsort(folds, kind="stable")], [one for part in parts for one in part]
