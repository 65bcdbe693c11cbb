"""What a goal's rule is told, and what it answers. Masks and `answers` have an entry for each row."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Protocol

import numpy as np

from nextpick.schemas.goal_figures import Verdict
from nextpick_engine.pool import Floats, Rows
from nextpick_worker.data.sampling_groups import Mask
from nextpick_worker.jobs.goals.certificate import Numbers, Test
from nextpick_worker.jobs.shortlist import Shortlist
from nextpick_worker.models.relevance import Query, Views

_PROBABILITIES_AT_ONCE = 2**22
_SHORTLIST = 20_000


class Model(Protocol):
    def probabilities(self, rows: Rows) -> Floats: ...


@dataclass(frozen=True)
class Audit:
    """A model's answers, fixed before the first draw. The arrays are by rank, the surest answer first."""

    number: int
    test: Test
    confidence: float
    rows: Rows
    """-1 for an item that has been erased or rewritten since."""
    answers: Rows
    chances: Numbers
    """Of being wrong, by the model's own estimate."""
    cut: int | None = None
    """Set while the answers ranked before it are machine labels."""
    drawn: int = 0
    """How many draws the cut rests on."""


@dataclass(frozen=True)
class Search:
    """What only the goal `find` reads."""

    views: Views
    query: Callable[[], Query | None]
    described: bool
    """The query is more than the name of the class."""
    labelled_at: Rows
    """For each labelled row, the `clock` at its first label."""
    ranked: Mask
    """Was offered as one of the likeliest."""
    clock: int
    seed: int
    """The same at each step."""


@dataclass(frozen=True)
class Situation:
    classes: Sequence[str]
    answers: Rows
    """Indexes into `classes`, and -1 for no label."""
    training: Rows
    """The labelled rows that have a vector and are outside the holdout, in the order of their labels."""
    population: Mask
    """In the pool and within its filter."""
    embedded: Mask
    complete: Mask
    """Has all the labels that it needs."""
    skipped: Mask
    """Someone has skipped it, and it is not complete."""
    in_progress: Mask
    """Someone holds it, has skipped it or has given one of its labels. It stays in the queue."""
    holdout_order: Rows
    """The holdout's items, labelled yet or not, in the order in which it draws them.

    Among them are those that it would draw, had they not been labelled in another way. They are trained on.
    """
    batch_size: int
    seed: int
    """New at each step."""
    learn: Callable[[Rows], Model]
    """Trains on those rows' labels."""
    search: Callable[[str], Search]
    """For a class."""
    memory: dict[str, Any] = field(default_factory=dict)
    """What the rule noted at its last step. It is empty once the kind of goal changes."""
    vectors_coming: bool = False
    """Some items are still being embedded, so nothing can be concluded about the whole pool."""
    audit: Audit | None = None
    audits: int = 0
    """How many the pool has had."""

    @cached_property
    def wanted(self) -> Mask:
        """Still needs a label. A goal does not wait for an item that someone has skipped."""
        return self.population & ~self.complete & ~self.skipped


@dataclass(frozen=True)
class Offer:
    row: int
    reason: str
    sample: str | None = None
    """The random sample that drew it."""
    score: float = 0
    prediction: int | None = None
    """Never for a random sample, since people lean towards an answer that they are shown."""


@dataclass(frozen=True)
class Decision:
    verdict: Verdict
    queue: Sequence[Offer] | None = None
    """Offered as it is. None has the pool's strategy pick, with the holdout and the control mixed in."""
    shortlist: Shortlist | None = None
    """The only rows that the strategy may pick, with the probabilities that it goes by."""
    holdout_share: float | None = None
    """Of the queue, in place of the pool's."""
    memory: dict[str, Any] = field(default_factory=dict)
    """JSON that names no item."""
    audit: Audit | None = None
    """The pool's audit from now on. None ends it, and its machine labels."""
    model: Model | None = None
    """To be stored as the pool's next version."""


def likeliest(model: Model, rows: Rows, class_count: int) -> tuple[Rows, Numbers]:
    """Each row's likeliest class, and the chance that it is wrong."""
    blocks = np.array_split(rows, 1 + len(rows) * class_count // _PROBABILITIES_AT_ONCE)
    parts = [(chances.argmax(axis=1), chances.max(axis=1)) for chances in map(model.probabilities, blocks)]
    classes, confidences = (np.concatenate(column) for column in zip(*parts, strict=True))
    return classes, (1 - confidences.astype(np.float64)).clip(0, 1)


def most_doubted(model: Model, rows: Rows, chances: Numbers) -> Shortlist:
    doubted = np.sort(rows[np.argsort(-chances, kind="stable")[:_SHORTLIST]])
    return Shortlist(doubted, model.probabilities(doubted))


def without_vectors(situation: Situation) -> list[Offer]:
    """The next items that no model can read, and so no strategy would pick."""
    rows = np.flatnonzero(
        situation.wanted & ~situation.embedded & ~situation.in_progress & (situation.answers < 0)
    )
    return [
        Offer(row, "It has no vector, so only a person can label it.")
        for row in rows[: situation.batch_size].tolist()
    ]


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def roughly(count: float) -> int:
    """To two significant digits."""
    return int(float(f"{count:.2g}")) if count >= 100 else round(count)
