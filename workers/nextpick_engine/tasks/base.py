"""What training, evaluation and the goals need to know of a task."""

from abc import ABC, abstractmethod
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from typing import Any, ClassVar, Protocol

import numpy as np
from numpy.typing import NDArray

from nextpick.schemas.reports import Metric
from nextpick_engine.pool import Mask, Numbers, Rows

Answers = NDArray[Any]
"""One hashable value for each item. Two are equal if the labels are."""
Part = tuple[int, ...]
"""A class's index, and for a span its start and end."""

NO_ANSWER = -1
_OUTPUTS_AT_ONCE = 2**22


class Model(Protocol):
    def outputs(self, rows: Rows) -> Any:
        """For each row, what the task's `decide` reads: probabilities, a value, or spans."""

    def out_of_fold(self) -> tuple[Rows, Any] | None:
        """Rows that it learned from, and its outputs for each without that item's label or a copy's."""


class Task(ABC):
    name: ClassVar[str]
    metric: ClassVar[Metric] = "accuracy"
    dtype: ClassVar[type] = object
    has_votes: ClassVar[bool] = True
    """Two careful people give the same answer, so a second one can confirm the first."""
    has_one_class: ClassVar[bool] = False
    """Each item has exactly one, so the probabilities of the classes add up to 1."""
    needs: ClassVar[str]
    """What `can_learn` asks for, in words."""

    def __init__(self, classes: Sequence[str]) -> None:
        self.classes = list(classes)
        self.index = {name: position for position, name in enumerate(classes)}

    @abstractmethod
    def encode_one(self, label: Any) -> Any: ...

    @abstractmethod
    def decode(self, answer: Any) -> Any:
        """The label as the API shows it."""

    @abstractmethod
    def decide(self, outputs: Any) -> tuple[Answers, Numbers]:
        """A model's answers, and by its own estimate the chance that each is wrong."""

    def parts(self, answer: Any) -> Collection[Part]:
        """What each class's recall and precision count."""
        return frozenset(answer)

    def encode(self, labels: Collection[Any]) -> Answers:
        return np.fromiter(map(self.encode_one, labels), self.dtype, len(labels))

    def unanswered(self, count: int) -> Answers:
        return np.full(count, NO_ANSWER, self.dtype)

    def targets(self, answers: Answers) -> NDArray[Any]:
        """What the learner is fitted to."""
        return answers

    def can_learn(self, answers: Answers) -> bool:
        return bool((answers != answers[:1]).any())

    @property
    def answer_count(self) -> int:
        """How many answers an item could plausibly have."""
        return 12

    def top_k(self, outputs: Any) -> tuple[Answers, Numbers]:
        """Both (items, choices): a model's best answers, the best first, and the chance of each."""
        answers, errors = self.decide(outputs)
        return answers[:, None], 1 - errors[:, None].astype(np.float64)

    def blocks(self, rows: Rows) -> list[Rows]:
        """Few enough at a time that their outputs fit in memory."""
        size = max(1, _OUTPUTS_AT_ONCE // max(1, len(self.classes)))
        return [rows[start : start + size] for start in range(0, len(rows), size)]

    def predict(self, model: Model, rows: Rows) -> tuple[Answers, Numbers]:
        """`decide`, for any number of rows."""
        blocks = self.blocks(rows) or [rows]
        answers, chances = zip(*(self.decide(model.outputs(block)) for block in blocks), strict=True)
        return np.concatenate(answers), np.concatenate(chances).astype(np.float64).clip(0, 1)

    def is_correct(self, predicted: Answers, truth: Answers) -> Mask:
        """An item is right if its whole label is."""
        return np.asarray(predicted == truth, bool)

    def losses(self, predicted: Answers, truth: Answers, weights: Numbers) -> tuple[Numbers, Numbers]:
        """Each item's loss and scale. The metric is 1 minus the ratio of their weighted sums."""
        return (~self.is_correct(predicted, truth)).astype(np.float64), np.ones(len(truth))

    def baseline(self, truth: Answers, weights: Numbers) -> Any:
        """The best answer to give to every item alike."""
        shares: dict[Any, float] = defaultdict(float)
        for answer, weight in zip(truth.tolist(), weights.tolist(), strict=True):
            shares[answer] += weight
        return max(shares, key=shares.__getitem__)

    def class_counts(self, answers: Answers) -> Counter[int]:
        return Counter(part[0] for answer in answers.tolist() for part in self.parts(answer))
