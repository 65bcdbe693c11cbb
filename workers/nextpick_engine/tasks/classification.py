"""One class for each item. An answer is the class's index."""

from collections.abc import Collection

import numpy as np

from nextpick_engine.pool import Floats, Numbers
from nextpick_engine.tasks.base import Answers, Part, Task

_CHOICES = 5


class Classification(Task):
    name = "classification"
    dtype = np.int64
    has_one_class = True
    needs = "labels of at least two classes"

    def encode_one(self, label: str) -> int:
        return self.index[label]

    def decode(self, answer: int) -> str:
        return self.classes[answer]

    def decide(self, outputs: Floats) -> tuple[Answers, Numbers]:
        return outputs.argmax(axis=1), 1 - outputs.max(axis=1).astype(np.float64)

    @property
    def answer_count(self) -> int:
        return max(2, len(self.classes))

    def top_k(self, outputs: Floats) -> tuple[Answers, Numbers]:
        best = np.argsort(-outputs, axis=1, kind="stable")[:, :_CHOICES].copy()
        return best, np.take_along_axis(outputs, best, 1).astype(np.float64)

    def parts(self, answer: int) -> Collection[Part]:
        return [(answer,)]
