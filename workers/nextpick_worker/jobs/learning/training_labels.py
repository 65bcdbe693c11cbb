"""The labels that a version learned from, as they were then. They are stored with it."""

import json
import zlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from nextpick_engine.pool import Rows
from nextpick_engine.tasks.base import Answers, Task
from nextpick_server.store.pools import PoolRecord
from nextpick_server.tasks.task import Label


@dataclass(frozen=True)
class TrainingLabels:
    rows: Rows
    answers: Answers
    hashes: Rows
    """The hash of each item's text or vector."""
    out_of_fold: Mapping[int, Any]
    """By row, the model's answer without that item's label. It may be empty where a holdout measured it."""

    def only(self, chosen: np.ndarray) -> "TrainingLabels":
        return TrainingLabels(self.rows[chosen], self.answers[chosen], self.hashes[chosen], self.out_of_fold)

    def predicted_by(self, out_of_fold: Mapping[int, Any]) -> Answers:
        return np.fromiter(map(out_of_fold.get, self.rows.tolist()), self.answers.dtype, len(self.rows))

    def triples(self) -> set[tuple[int, Any, int]]:
        return set(zip(self.rows.tolist(), self.answers.tolist(), self.hashes.tolist(), strict=True))


def pack(labels: TrainingLabels, task: Task) -> bytes:
    """With names for classes, since their indexes change."""
    guess = {row: task.decode(answer) for row, answer in labels.out_of_fold.items()}
    columns = labels.rows.tolist(), labels.answers.tolist(), labels.hashes.tolist()
    entries = [
        (row, task.decode(answer), content, guess.get(row))
        for row, answer, content in zip(*columns, strict=True)
    ]
    return zlib.compress(json.dumps(entries).encode(), 1)


def present_answer(pool: PoolRecord, task: Task, names: Mapping[str, str], label: Label) -> Any:
    """For an old label. `names` gives the present names of its classes. None if one of them is gone."""
    if label is None:
        return None
    label = pool.task.rename(label, names) if names else label
    is_known = all(name in task.index for name in pool.task.classes_of(label))
    return task.encode_one(label) if is_known else None


def unpack(content: bytes, task: Task, answer: Callable[[Label], Any]) -> TrainingLabels:
    """The labels for which `answer` gives None are left out."""
    entries = [
        (row, own, digest, answer(guess))
        for row, label, digest, guess in json.loads(zlib.decompress(content))
        if (own := answer(label)) is not None
    ]
    return TrainingLabels(
        np.array([entry[0] for entry in entries], np.int64),
        np.fromiter((entry[1] for entry in entries), task.dtype, len(entries)),
        np.array([entry[2] for entry in entries], np.int64),
        {row: guess for row, _, _, guess in entries if guess is not None},
    )
