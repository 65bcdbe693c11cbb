"""The span head of a pool of texts."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np

from nextpick.embedders import spans
from nextpick.embedders.files import ModelFiles
from nextpick.embedders.words import SECTION_CHARACTERS, WordEncoder, Words, sections
from nextpick_engine.errors import SelectionError
from nextpick_engine.models.network import Network
from nextpick_engine.pool import Floats
from nextpick_worker.data.readings import Readings
from nextpick_worker.data.run import Run
from nextpick_worker.jobs.heads.base import Guess, Head, model_files, read_labelled, training_rows
from nextpick_worker.models.embedders.encoding import value_of
from nextpick_worker.models.heads import loading, tagger
from nextpick_worker.models.heads.names import matching_class

ROUND_WORK = 6e11
"""Characters times the encoder's weights: about 110,000 characters for the default embedder."""
_PAGE = 128
# With hundreds of classes, a word's most probable tags say enough of its uncertainty.
_MOST_TAGS = 64
_CUT = (
    f"Some texts have over {SECTION_CHARACTERS:,} characters. The span head ranks them, learns from them "
    "and proposes spans by that much of their start only. Split them into several items."
)


@dataclass(frozen=True)
class Texts:
    """A pool's texts as vectors of words."""

    files: ModelFiles
    encoder: WordEncoder
    readings: Readings[Words]

    def train(self, words: dict[int, Words]) -> Network:
        run = self.readings.run
        with run.monitor.phase("train"):
            return tagger.train(
                list(words.values()),
                [run.reader.labels.by_row[row] for row in words],
                run.pool.classes,
                self.encoder.tags,
                run.pool.settings.seed,
                run.monitor,
                run.device,
            )

    def head(self, name: str, network: Network) -> Head:
        classes = self.readings.run.pool.classes
        state_width = self.encoder.dimension - len(self.encoder.tags)

        def guess(words: Words, probabilities: Floats) -> Guess:
            proposal = spans.decode(words.offsets, probabilities, classes)
            if probabilities.shape[1] > _MOST_TAGS:
                probabilities = np.sort(probabilities)[:, -_MOST_TAGS:].copy()
            states = cast(Floats, words.vectors[:, :state_width])
            return Guess({"token_probabilities": probabilities, "token_embeddings": states}, proposal)

        return Head(
            name, self.readings, lambda some: [*map(guess, some, tagger.probabilities(network, some))]
        )


def load_texts(run: Run) -> Texts | None:
    if (files := model_files(run, "text")) is None:
        return None
    encoder = loading.word_encoder(
        files, run.settings.embedder_code, bool(run.pool.settings.pretrained_model)
    )

    def compute(data: Sequence[Any]) -> list[Words | None]:
        texts = [value_of(one, "text") or "" for one in data]
        starts = [next(sections(text), (0, ""))[1] for text in texts]
        groups = np.cumsum([len(text) for text in starts]) // SECTION_CHARACTERS
        found, device = list[Words](), run.embedder_device
        for group in np.unique(groups):
            some = [starts[at] for at in np.flatnonzero(groups == group)]
            found += encoder.read(some, device, run.monitor.tick, fast=device != "cpu")
        return [
            replace(words, is_whole=len(text) <= SECTION_CHARACTERS) if len(words.offsets) else None
            for words, text in zip(found, texts, strict=True)
        ]

    def work(data: Any) -> float:
        return min(len(value_of(data, "text") or ""), SECTION_CHARACTERS) * encoder.weights / ROUND_WORK

    readings = Readings(
        run, (files, *encoder.tags), compute, work, _PAGE, lambda words: "" if words.is_whole else _CUT
    )
    return Texts(files, encoder, readings)


def load_head(run: Run) -> Head | None:
    """None until a label has a span, unless a pretrained model knows one of the classes."""
    rows, classes, labels = training_rows(run), run.pool.classes, run.reader.labels
    has_spans = any(labels.by_row[row] for row in rows.tolist())
    if not (has_spans or run.pool.settings.pretrained_model) or (texts := load_texts(run)) is None:
        return None
    words = read_labelled(texts.readings, rows, rounds=1) if has_spans else {}
    if any(labels.by_row[row] for row in words):
        return texts.head("head", texts.train(words))
    if not (tags := texts.encoder.tags):
        return None
    kinds = sorted({tagger.split_tag(tag)[1] for tag in tags} - {"O"})
    if all(matching_class(kind, classes) is None for kind in kinds):
        raise SelectionError(
            f"{texts.files.name!r} proposes nothing before the first span is labelled, since the pool has "
            f"none of its classes: {', '.join(kinds[:20])}."
        )
    return texts.head("pretrained", tagger.start(texts.encoder.width, classes, tags))
