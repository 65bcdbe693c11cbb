"""Spans in a text. An answer is the set of their classes, starts and ends. The metric is span F1."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from nextpick_engine.pool import Numbers
from nextpick_engine.tasks.base import Answers, Part, Task

Label = Sequence[Mapping[str, Any]]


class Spans(Task):
    name = "tokens"
    metric = "span_f1"
    needs = "at least one labelled span"

    def encode_one(self, label: Label) -> frozenset[Part]:
        return frozenset((self.index[span["label"]], span["start"], span["end"]) for span in label)

    def decode(self, answer: frozenset[Part]) -> Label:
        in_order = sorted(answer, key=lambda part: part[1:])
        return [{"start": start, "end": end, "label": self.classes[index]} for index, start, end in in_order]

    def decide(self, outputs: Sequence[tuple[Label, float]]) -> tuple[Answers, Numbers]:
        """A model gives each text's spans, and the chance that the whole label is right."""
        return self.encode([spans for spans, _ in outputs]), 1 - np.array([right for _, right in outputs])

    def can_learn(self, answers: Answers) -> bool:
        return any(answers)

    def losses(self, predicted: Answers, truth: Answers, weights: Numbers) -> tuple[Numbers, Numbers]:
        counts = [(len(a ^ b), len(a) + len(b)) for a, b in zip(predicted, truth, strict=True)]
        losses, scales = np.array(counts, np.float64).reshape(-1, 2).T
        return losses, scales

    def baseline(self, truth: Answers, weights: Numbers) -> frozenset[Part]:
        return frozenset()
