"""Any number of classes for each item. An answer is the set of their indexes."""

from collections.abc import Collection, Sequence

import numpy as np

from nextpick_engine.pool import Floats, Mask, Numbers
from nextpick_engine.tasks.base import Answers, Part, Task


class MultiLabel(Task):
    name = "multilabel"
    needs = "two labels that differ"

    def encode_one(self, label: Sequence[str]) -> frozenset[int]:
        return frozenset(self.index[name] for name in label)

    def decode(self, answer: frozenset[int]) -> list[str]:
        return sorted(self.classes[index] for index in answer)

    def decide(self, outputs: Floats) -> tuple[Answers, Numbers]:
        chosen = (frozenset(np.flatnonzero(row).tolist()) for row in outputs > 0.5)
        right = np.maximum(outputs, 1 - outputs).prod(axis=1, dtype=np.float64)
        return np.fromiter(chosen, object, len(outputs)), 1 - right

    def parts(self, answer: frozenset[int]) -> Collection[Part]:
        return {(index,) for index in answer}

    def targets(self, answers: Answers) -> Mask:
        chosen = np.zeros((len(answers), len(self.classes)), bool)
        for row, answer in enumerate(answers):
            chosen[row, list(answer)] = True
        return chosen
