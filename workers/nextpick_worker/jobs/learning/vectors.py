"""Trains the learner on one vector for each item."""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
import torch

from nextpick.formats.encoding import Encoding
from nextpick.inference import Card
from nextpick_engine.evaluation import sampling
from nextpick_engine.models.learner.inputs import TrainingSet
from nextpick_engine.models.learner.model import TrainedModel
from nextpick_engine.models.learner.training import fit
from nextpick_engine.numerics.storage import Pass, array_reader, run_pass
from nextpick_engine.pool import Floats, Mask, Rows
from nextpick_engine.tasks.base import Answers, Task
from nextpick_worker.data import words
from nextpick_worker.data.labels import Suggested
from nextpick_worker.data.sharded_embeddings import Embeddings
from nextpick_worker.jobs.learning.base import Fitted, Outputs
from nextpick_worker.models.onnx_file import to_onnx
from nextpick_worker.models.scores import OnnxScorer

_ROWS_AT_ONCE = 2048


@dataclass
class VectorTrainer:
    embeddings: Embeddings
    task: Task
    copies: Rows
    held_out: Mask
    suggested: Suggested

    @cached_property
    def class_vectors(self) -> Floats | None:
        return words.class_vectors(self.embeddings.run)

    def fit(self, rows: Rows, answers: Answers, weights: Floats | None = None) -> Fitted:
        (model, card), embeddings = self.train(rows, answers, weights), self.embeddings
        outputs = partial(model.predict, embeddings.values, monitor=embeddings.run.monitor)
        return Fitted(outputs, card, partial(to_onnx, model), lambda: model.out_of_fold)

    def train(
        self, rows: Rows, answers: Answers, weights: Floats | None
    ) -> tuple[TrainedModel, dict[str, Any]]:
        """Gives the model and its card."""
        run, vectors = self.embeddings.run, self.embeddings.values
        settings, meta = run.pool.settings, run.reader.layers["embedding"].meta
        visible = sampling.outside_holdout(settings.seed, settings.holdout_in_effect, self.copies)
        visible &= run.reader.present & self.embeddings.has & ~self.held_out
        population = np.flatnonzero(visible)
        visible[rows] = True
        # Those on labelled items tell the learner how far to trust the rest.
        suggested, table = self.suggested[visible[self.suggested.rows]], Encoding.of_space(meta)
        data = TrainingSet(
            embeddings=vectors,
            population=population,
            rows=rows,
            labels=self.task.targets(answers),
            task=self.task.name,
            class_count=len(self.task.classes),
            class_vectors=self.class_vectors,
            suggestions=suggested or None,
            tabular=table is not None,
            weights=weights,
            groups=self.copies[rows],
        )
        with run.monitor.phase("train"):
            model = fit(data, seed=settings.seed, device=run.device, monitor=run.monitor)
        card = Card(
            task=self.task.name,
            classes=self.task.classes,
            dimension=model.dimension,
            table=table and table.to_json(),
        )
        about = {"embedder": meta.get("embedder"), "suggestions": len(suggested), "method": model.method}
        return model, card.model_dump() | about

    def open(self, onnx: bytes, card: dict[str, Any]) -> Outputs:
        work = Pass(OnnxScorer(onnx, Card.model_validate(card).model_dump_json()).outputs, _ROWS_AT_ONCE)
        read = array_reader(self.embeddings.values, torch.device(self.embeddings.run.device))

        def outputs(rows: Rows) -> Floats:
            own: Floats = run_pass(read, work, rows, self.embeddings.run.monitor).cpu().numpy()
            return in_present_classes(own, card["classes"], self.task)

        return outputs


def in_present_classes(outputs: Floats, columns: list[str], task: Task) -> Floats:
    """Classes may have been added, reordered or merged since the model was trained."""
    if columns == task.classes:
        return outputs
    aligned = np.zeros((len(task.classes), len(outputs)), np.float32)
    merge = np.add if task.has_one_class else np.maximum
    merge.at(aligned, [task.index[name] for name in columns], outputs.T)
    return aligned.T
