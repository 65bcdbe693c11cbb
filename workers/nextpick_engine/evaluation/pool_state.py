"""A pool's labels at one moment, as evaluation and the goals see them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from nextpick_engine.labels.votes import Votes
from nextpick_engine.pool import Mask, Rows
from nextpick_engine.tasks.base import Answers, Model, Task


@dataclass(frozen=True, kw_only=True)
class PoolState:
    """Masks, `answers` and `copies` have an entry for each row."""

    task: Task
    answers: Answers
    labelled: Mask
    training: Rows
    """The labelled rows that have a vector and are not held out, in the order of their first labels."""
    population: Mask
    """In the pool and within its filter."""
    embedded: Mask
    complete: Mask
    """Has all the labels that it needs."""
    skipped: Mask
    """Someone has skipped it, and it is not complete."""
    held_out: Mask
    """Drawn or reserved for the holdout."""
    holdout_share: float
    copies: Rows
    uploads: Rows
    """The first row of each upload after the first."""
    seed: int
    """The pool's, which decides its random samples."""
    batch_size: int
    fit: Callable[[Rows], Model]
    """Trains the learner on those rows' labels. It keeps its models, so asking again costs nothing."""
    learned: int = 0
    """How many of the first of `training` the newest stored model has learned, if it still fits the pool."""
    vectors_coming: bool = False
    """Some items are still being embedded, so nothing can be concluded about the whole pool."""
    load_votes: Callable[[], Votes] | None = None
    """Without it, each label counts as one answer from the same person."""

    @cached_property
    def votes(self) -> Votes:
        if self.load_votes is not None:
            return self.load_votes()
        return Votes.of_one(np.flatnonzero(self.labelled), self.answers[self.labelled])

    @cached_property
    def wanted(self) -> Mask:
        """Still needs a label. Nothing waits for an item that someone has skipped."""
        return self.population & ~self.complete & ~self.skipped

    @cached_property
    def items_left(self) -> int:
        return int((self.wanted & self.embedded).sum())

    def can_learn(self, rows: Rows) -> bool:
        return self.task.can_learn(self.answers[rows])
