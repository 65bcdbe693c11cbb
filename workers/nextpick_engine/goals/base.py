"""What a goal's rule is told, and what it answers."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from nextpick.schemas.goal_figures import Verdict
from nextpick_engine.evaluation.certificate import Test
from nextpick_engine.evaluation.pool_state import PoolState
from nextpick_engine.evaluation.scoring import Evaluation
from nextpick_engine.goals.shortlist import Shortlist
from nextpick_engine.labels.assessment import Assessment
from nextpick_engine.labels.sources import Source
from nextpick_engine.models.relevance import Query, Views
from nextpick_engine.pool import Mask, Numbers, Rows
from nextpick_engine.tasks.base import Answers, Model


@dataclass(frozen=True)
class Audit:
    """Guesses and unsettled labels, fixed before the first draw. The arrays are by rank, surest first."""

    number: int
    test: Test
    confidence: float
    rows: Rows
    """-1 for an item that has been erased or rewritten since."""
    answers: Answers
    chances: Numbers
    """Of being wrong, as estimated."""
    by_person: Mask
    """The answer is a person's label, and never becomes a machine label."""
    experts: tuple[str, ...] | None
    """The reference, or empty for the team. None is an audit that took every person's label as right."""
    cut: int | None = None
    """Set while the answers ranked before it are machine labels."""
    drawn: int = 0
    """How many draws the cut rests on."""
    is_intact: bool = False
    """No label that the cut rests on has changed, though some may have been erased."""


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
    class_epoch: int = 0
    renamed_since: Callable[[int], Mapping[str, str]] = lambda _: {}
    """What the classes of an earlier epoch are called now, where that differs."""


@dataclass(frozen=True, kw_only=True)
class GoalInput(PoolState):
    in_progress: Mask
    """Someone holds it, has skipped it or has given one of its labels. It stays in the queue."""
    declined: Mask
    """It has its labels, and someone has skipped it."""
    train: Callable[[Rows], Model]
    """Like `fit`, but never a stored model, which has lost its predictions out of fold."""
    load_sources: Callable[[], Sequence[Source]]
    item_count: int
    """Of the pool, whatever its filter."""
    step_seed: int
    """Unlike `seed`, it differs from one step to the next."""
    search: Callable[[str], Search]
    """Loads what a search for that class reads."""
    tune: Callable[[Model], Model] = lambda model: model
    """A better model of the same labels by fine-tuning the encoder, or else that model. It takes minutes."""
    crowds_need: int = 0
    """A shorter queue would leave some of those at work waiting for the next step."""
    audit: Audit | None = None
    audits: int = 0
    """How many the pool has had."""

    @cached_property
    def sources(self) -> Sequence[Source]:
        """Each source of suggestions, and the caller's probabilities."""
        return self.load_sources()

    @cached_property
    def readable(self) -> Mask:
        """The learner or a source can say something of it."""
        readable = self.embedded.copy()
        for source in self.sources:
            readable[source.rows] = True
        return readable


@dataclass(frozen=True)
class Offer:
    row: int
    reason: str
    sample: str | None = None
    """The random sample that drew it."""
    score: float = 0
    prediction: Any = None
    """Never for a random sample, since people lean towards an answer that they are shown."""
    again: bool = False
    """It has its label, and is offered for one more answer, if possible to someone who has given none."""
    prefer: tuple[str, ...] = ()
    """Who should answer, if they are around."""
    experts_only: bool = False


@dataclass(frozen=True)
class Decision:
    verdict: Verdict
    state: Any
    """What the rule is given at its next step."""
    queue: Sequence[Offer] | None = None
    """Offered as it is. None has the pool's strategy pick, with the holdout and the control mixed in."""
    shortlist: Shortlist | None = None
    """The only rows that the strategy may pick, with the probabilities that it goes by."""
    measuring: bool = False
    """The holdout gets twice its share of the queue."""
    audit: Audit | None = None
    """The pool's audit from now on. None ends it, and its machine labels."""
    supersedes: bool = False
    """The audit that is given up has machine labels that still hold, and stay until a new one has its own."""
    model: Model | None = None
    """The one that the verdict is about. It is stored as a version, unless it is one already."""
    evaluation: Evaluation | None = None
    assessment: Assessment | None = None
    """What is believed of annotators and labels from now on."""
    second_opinions: Sequence[Offer] = ()
    """Go among the strategy's picks."""
    most_picks: int | None = None
    """Where fewer of those are wanted than a batch."""
