"""The stored model of a pool of spans, and how well a span head does."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from nextpick.embedders.spans import decode
from nextpick.embedders.words import Words
from nextpick.inference import Card
from nextpick.schemas.reports import Estimate
from nextpick_engine.errors import SelectionError
from nextpick_engine.models.learner.model import TrainedModel
from nextpick_engine.models.network import Network
from nextpick_worker.data.labels import Labels
from nextpick_worker.data.run import Run
from nextpick_worker.jobs.heads.base import read_labelled, training_rows
from nextpick_worker.jobs.heads.spans import Texts, load_texts
from nextpick_worker.models.heads import spans, tagger
from nextpick_worker.models.onnx_file import to_onnx

FOLDS, FEWEST_TEXTS, RESAMPLES = 4, 20, 400
Counts = NDArray[np.int64]


@dataclass(frozen=True)
class SpanExamples:
    texts: Texts
    labels: Labels
    words: dict[int, Words]
    training: list[int]
    """In a random order."""
    holdout: list[int]

    def train(self, rows: Sequence[int]) -> Network:
        return self.texts.train(self.words, self.labels, rows)

    def tally(self, network: Network, rows: Sequence[int]) -> Counts:
        classes, words = self.texts.readings.run.pool.classes, [self.words[row] for row in rows]
        found = [
            decode(one.offsets, probabilities, classes)
            for one, probabilities in zip(words, tagger.probabilities(network, words), strict=True)
        ]
        return spans.tally(found, [self.labels.by_row[row] for row in rows], classes)

    @property
    def has_spans(self) -> bool:
        return any(self.labels.by_row[row] for row in self.training)

    def cross_validated(self) -> Estimate | None:
        if len(self.training) < FEWEST_TEXTS or not self.has_spans:
            return None
        folds = np.array_split(self.training, FOLDS)
        counts = [self.tally(self.train(np.setdiff1d(self.training, f).tolist()), f.tolist()) for f in folds]
        return estimate(np.concatenate(counts))


def load_span_examples(run: Run) -> SpanExamples:
    if (texts := load_texts(run)) is None:
        raise SelectionError("A model for spans needs a pool whose texts the service has embedded.")
    labels, size = run.reader.labels(), run.pool.row_count
    held = np.flatnonzero(labels.mask(size) & labels.mask(size, "holdout") & run.reader.present)
    training, holdout = (read_labelled(texts.readings, rows) for rows in (training_rows(run, labels), held))
    return SpanExamples(texts, labels, training | holdout, list(training), list(holdout))


def estimate(counts: Counts) -> Estimate | None:
    """Span F1 with a bootstrap interval over the texts. None if no text has a labelled span."""
    by_text = counts.sum(1)
    if not by_text[:, 2].any():
        return None
    # One text more that is all right and one that is all wrong keep a flawless few from looking certain.
    drawn_from = np.vstack([by_text, [1, 1, 1], [0, 1, 1]])
    draws = np.random.default_rng(0).integers(len(drawn_from), size=(RESAMPLES, len(drawn_from)))
    low, high = np.quantile([spans.f1(drawn_from[some].sum(0)) for some in draws], [0.025, 0.975])
    value = float(spans.f1(by_text.sum(0)))
    return Estimate(value=value, low=min(low, value), high=max(high, value))


def train_span_model(run: Run) -> tuple[dict[str, Any], bytes]:
    """Its card and its ONNX file."""
    examples = load_span_examples(run)
    if not examples.has_spans:
        raise SelectionError("A model needs at least one labelled span outside the holdout.")
    network, files, encoder = examples.train(examples.training), examples.texts.files, examples.texts.encoder
    enough = len(examples.holdout) >= FEWEST_TEXTS
    on_holdout = estimate(examples.tally(network, examples.holdout)) if enough else None
    measured = on_holdout or examples.cross_validated()
    meta = run.reader.layers["embedding"].meta
    card = Card(
        task=run.pool.task.name,
        classes=run.pool.classes,
        dimension=encoder.width,
        embedder=files.embedder,
        embedder_is_tagger=bool(encoder.tags),
    ).model_dump() | {
        "embedding_space": meta.get("space"),
        "labels": len(examples.training),
        "method": "tagger",
        "accuracy": measured and measured.value,
        "accuracy_interval": on_holdout and [on_holdout.low, on_holdout.high],
        "root_mean_squared_error": None,
        "measured_by": "holdout" if on_holdout else measured and "cross_validation",
    }
    return card, to_onnx(
        TrainedModel(run.pool.task.name, torch.zeros(encoder.width), 1, [(1, network)], "tagger")
    )
