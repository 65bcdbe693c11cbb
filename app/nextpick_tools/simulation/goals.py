"""Runs a goal to its end with the service's own rules. A simulated team answers from the data's labels."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache, partial
from typing import Any

import numpy as np
import torch

from nextpick.schemas.goal_figures import Verdict
from nextpick.schemas.goal_settings import GoalKind
from nextpick_engine.evaluation import sampling
from nextpick_engine.evaluation.copies import find_copies, vector_hashes
from nextpick_engine.evaluation.people import discounting
from nextpick_engine.goals import second_opinions
from nextpick_engine.goals.base import Audit, Decision, GoalInput, Offer, Search
from nextpick_engine.goals.rules import RULES
from nextpick_engine.labels.sources import Source
from nextpick_engine.models.learner.inputs import Suggestions, TrainingSet
from nextpick_engine.models.learner.model import TrainedModel
from nextpick_engine.models.learner.training import fit
from nextpick_engine.models.relevance import Query, Terms, Views
from nextpick_engine.monitor import Monitor
from nextpick_engine.numerics.space import Space
from nextpick_engine.numerics.storage import array_reader
from nextpick_engine.pool import Floats, Mask, Pool, Rows
from nextpick_engine.select import select
from nextpick_engine.tasks import TASKS
from nextpick_engine.tasks.base import Answers, Model
from nextpick_tools.simulation.errors import SimulationError
from nextpick_tools.simulation.team import Annotator, Team, nearest_classes

_KEPT_MODELS = 32


@dataclass(frozen=True)
class PoolModel:
    trained: TrainedModel
    vectors: Floats

    def outputs(self, rows: Rows) -> Floats:
        return self.trained.predict(self.vectors, rows)

    def out_of_fold(self) -> tuple[Rows, Floats] | None:
        return self.trained.out_of_fold


@dataclass
class SimulatedPool:
    goal: GoalKind
    vectors: Floats
    """Of no width in a pool that has none."""
    truth: Answers
    """Each row's true label, as the task encodes it."""
    classes: Sequence[str]
    batch_size: int
    seed: int
    strategy: str = "auto"
    params: Mapping[str, Any] | None = None
    task_name: str = "classification"
    hard: Mask | None = None
    """The rows that people skip."""
    learner: Callable[[Rows], Model] | None = None
    """In place of the service's."""
    texts: Sequence[str] | None = None
    query: Query | None = None
    """For a search that starts from the name of its class."""
    control_share: float = 0
    annotators: Sequence[Annotator] = (Annotator(),)
    sources: Sequence[Source] = ()
    """Of suggestions, in a classification pool."""
    imported: Answers | None = None
    """A label for every row, from someone who is not in the team."""
    order: list[int] = field(default_factory=list)
    """The rows that people have labelled."""
    audit: Audit | None = None
    model: Model | None = None
    """The last one that the service would have stored."""

    def __post_init__(self) -> None:
        size, self.task = len(self.truth), TASKS[self.task_name](self.classes)
        self.holdout_share = self.goal.holdout_share
        self.skipped, self._ranked = np.zeros(size, bool), np.zeros(size, bool)
        self.arms: dict[int, str] = {}
        self.copies = np.arange(size)
        if self.vectors.size:
            hashes = vector_hashes(self.vectors, np.arange(size), Monitor())
            self.copies = find_copies(hashes, hashes != 0)
        self._rng, self._learned = np.random.default_rng(self.seed), 0
        self._fit = lru_cache(_KEPT_MODELS)(lambda rows, _: (self.learner or self._train)(np.array(rows)))
        self._declined, slips_to = np.zeros(size, bool), None
        if any(one.slips for one in self.annotators):
            slips_to = nearest_classes(self.vectors, self.truth, len(self.classes))
        absent = [] if self.imported is None else [Annotator(joins_at=np.inf)]
        self.team = Team([*self.annotators, *absent], self.task, self.truth, slips_to, self.seed)
        for row in self.order:
            self.team.answer(Offer(row, ""))
        if self.imported is not None:
            self.order = list(range(size))
            for row, label in enumerate(self.imported.tolist()):
                self.team.record(row, len(self.annotators), label)

    def run(self, on_step: Callable[[Verdict], None] = lambda _: None) -> Verdict:
        rule, audits = RULES[self.goal.kind], 0
        state = rule.state()
        while True:
            pool = self.state(audits)
            decision = rule.decide(self.goal, pool, state)
            state, self.audit, self.model = decision.state, decision.audit, decision.model or self.model
            if decision.model and decision.evaluation:
                self._learned = len(decision.evaluation.training)
            audits = max(audits, self.audit.number if self.audit else 0)
            if decision.assessment:
                self.team.believe(decision.assessment)
            on_step(decision.verdict)
            if decision.verdict.state != "working":
                return decision.verdict
            if (queue := decision.queue) is None:
                picks = list(self.rank(pool, decision).items())[: decision.most_picks]
                self.arms |= picks
                queue = second_opinions.mixed(self._offers(dict(picks)), decision.second_opinions)
            else:
                self.arms |= {offer.row: "active" for offer in queue if not offer.again}
                self._ranked[[offer.row for offer in queue if offer.sample is None and not offer.again]] = (
                    True
                )
            if not queue:
                raise SimulationError(f"The goal cannot be reached. {decision.verdict.message}")
            self._work(queue)

    @property
    def answer_count(self) -> int:
        """That the team gave, second opinions included."""
        return len(self.team.given) - (0 if self.imported is None else len(self.imported))

    @property
    def labelled(self) -> Mask:
        labelled = np.zeros(len(self.truth), bool)
        labelled[self.order] = True
        return labelled

    @property
    def machine_labels(self) -> tuple[Rows, Answers]:
        """The rows that have one, and their labels."""
        if self.audit is None or self.audit.cut is None:
            return np.arange(0), self.truth[:0]
        rows, answers = self.audit.rows[: self.audit.cut], self.audit.answers[: self.audit.cut]
        given = ~(self.labelled | self.skipped)[rows]
        return rows[given], answers[given]

    @property
    def wrong_labels(self) -> int:
        """In the export, people's and the machine's."""
        labels, (rows, answers) = self.team.labels.copy(), self.machine_labels
        labels[rows] = answers
        exported = np.append(rows, self.order).astype(np.int64)
        return int((~self.task.is_correct(labels[exported], self.truth[exported])).sum())

    def answer(self, queue: Mapping[int, str]) -> None:
        """`queue` gives each row's arm."""
        self.arms |= queue
        self._work(self._offers(queue))

    def _offers(self, queue: Mapping[int, str]) -> list[Offer]:
        return [Offer(row, "", experts_only=arm == "holdout") for row, arm in queue.items()]

    def _work(self, queue: Sequence[Offer]) -> None:
        for offer in queue:
            if self.hard is not None and self.hard[offer.row]:
                (self._declined if offer.again else self.skipped)[offer.row] = True
                continue
            self.team.answer(offer)
            if not offer.again:
                self.order.append(offer.row)

    def in_arm(self, arm: str) -> Mask:
        return np.isin(np.arange(len(self.truth)), [row for row, own in self.arms.items() if own == arm])

    def state(self, audits: int = 0) -> GoalInput:
        labelled, order = self.labelled, np.array(self.order, np.int64)
        everything, answers, votes = np.ones(len(labelled), bool), self.team.labels.copy(), self.team.votes
        embedded = everything & (self.vectors.size > 0)

        def fitted(rows: Rows) -> Model:
            return self._fit(tuple(rows.tolist()), tuple(answers[rows].tolist()))

        drawn = self.in_arm("holdout")
        held_out = sampling.holdout_reserve(self.seed, self.holdout_share, self.copies, drawn, labelled)
        self._now = GoalInput(
            task=self.task,
            answers=answers,
            labelled=labelled,
            training=order[(embedded & ~held_out)[order]],
            population=everything,
            embedded=embedded,
            complete=labelled,
            skipped=self.skipped.copy(),
            held_out=held_out,
            holdout_share=self.holdout_share,
            copies=self.copies,
            uploads=np.arange(0),
            seed=self.seed,
            batch_size=self.batch_size,
            fit=fitted,
            train=fitted,
            load_votes=lambda: votes,
            load_sources=lambda: self.sources,
            declined=self._declined.copy(),
            learned=self._learned,
            in_progress=~everything,
            item_count=len(labelled),
            step_seed=int(self._rng.integers(2**31)),
            search=self._search,
            audit=self.audit,
            audits=audits,
        )
        return self._now

    def _train(self, rows: Rows) -> PoolModel:
        data = TrainingSet(
            self.vectors,
            np.flatnonzero(sampling.outside_holdout(self.seed, self.holdout_share, self.copies)),
            rows,
            self.task.targets(self.team.labels[rows]),
            task=self.task.name,
            class_count=len(self.classes),
            groups=self.copies[rows],
        )
        if self.sources:
            parts = [(one.rows, one.answers[:, 0], one.chances[:, 0]) for one in self.sources]
            data = replace(data, suggestions=Suggestions(*map(np.concatenate, zip(*parts, strict=True))))
        return discounting(
            self._now,
            rows,
            lambda weights: PoolModel(fit(replace(data, weights=weights), seed=self.seed), self.vectors),
        )

    @cached_property
    def _views(self) -> Views:
        rows = np.arange(len(self.truth))
        space = Space(array_reader(self.vectors, torch.device("cpu")), rows, Monitor())
        return Views(Terms([self.texts]) if self.texts else None, space, rows >= 0)

    def _search(self, sought: str) -> Search:
        labelled_at = np.zeros(len(self.truth), np.int64)
        labelled_at[self.order] = 1 + np.arange(len(self.order))
        return Search(self._views, lambda: self.query, False, labelled_at, self._ranked, len(self.order))

    def rank(self, state: GoalInput, decision: Decision | None = None) -> dict[int, str]:
        """The strategy's picks with the random arms mixed in."""
        shares = {"holdout": self.holdout_share, "control": self.control_share}
        measuring, shortlist = (decision.measuring, decision.shortlist) if decision else (False, None)
        arms = sampling.plan(shares, Counter(self.arms.values()), self.batch_size, measuring=measuring)
        mixer = sampling.Mixer(
            arms,
            self.seed,
            self.copies,
            free=state.wanted,
            taken=~state.wanted,
            held_out=state.held_out,
            draws=True,
        )
        labelled = np.sort(state.training)
        pool = Pool(
            candidates=np.flatnonzero(mixer.candidates),
            labelled=labelled,
            labels=self.task.targets(state.answers[labelled]),
            task=self.task.name,
            class_count=len(self.classes),
            embeddings=self.vectors,
        )
        choose = partial(
            select, strategy=self.strategy, batch_size=mixer.wanted, params=self.params, seed=state.step_seed
        )
        ranking = choose(pool) if shortlist is None else shortlist.rank(pool, choose)
        active = [pick.row for pick in ranking.picks]
        return mixer.mix(active, exhausted=len(active) == len(pool.candidates))
