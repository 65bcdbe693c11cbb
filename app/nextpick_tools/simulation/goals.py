"""Runs a goal to its end with the service's own rules. The data's labels stand in for the annotators."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache, partial
from typing import Any

import numpy as np
import torch

from nextpick.schemas.goal_figures import Verdict
from nextpick.schemas.goal_settings import GoalKind
from nextpick_engine.evaluation import sampling
from nextpick_engine.evaluation.copies import find_copies, vector_hashes
from nextpick_engine.goals.base import Audit, Decision, GoalInput, Search
from nextpick_engine.goals.rules import RULES
from nextpick_engine.models.learner.inputs import TrainingSet
from nextpick_engine.models.learner.model import TrainedModel
from nextpick_engine.models.learner.training import fit
from nextpick_engine.models.relevance import Query, Terms, Views
from nextpick_engine.monitor import Monitor
from nextpick_engine.numerics.space import Space
from nextpick_engine.numerics.storage import array_reader
from nextpick_engine.pool import Floats, Pool, Rows
from nextpick_engine.select import select
from nextpick_engine.tasks import TASKS
from nextpick_engine.tasks.base import Answers, Mask, Model
from nextpick_tools.simulation.errors import SimulationError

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
    truth: Answers
    """What people answer for each row, as the task encodes it."""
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
        hashes = vector_hashes(self.vectors, np.arange(size), Monitor())
        self.copies = find_copies(hashes, hashes != 0)
        self._rng, self._learned = np.random.default_rng(self.seed), 0
        self._fit = lru_cache(_KEPT_MODELS)(lambda rows: (self.learner or self._train)(np.array(rows)))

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
            on_step(decision.verdict)
            if decision.verdict.state != "working":
                return decision.verdict
            if decision.queue is None:
                queue = self.rank(pool, decision)
            else:
                queue = dict.fromkeys((offer.row for offer in decision.queue), "active")
                self._ranked[[offer.row for offer in decision.queue if offer.sample is None]] = True
            if not queue:
                raise SimulationError(f"The goal cannot be reached. {decision.verdict.message}")
            self.answer(queue)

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
    def machine_errors(self) -> int:
        rows, answers = self.machine_labels
        return int((~self.task.is_correct(answers, self.truth[rows])).sum())

    def answer(self, queue: Mapping[int, str]) -> None:
        """`queue` gives each row's arm."""
        self.arms |= queue
        for row in queue:
            if self.hard is not None and self.hard[row]:
                self.skipped[row] = True
            else:
                self.order.append(row)

    def in_arm(self, arm: str) -> Mask:
        return np.isin(np.arange(len(self.truth)), [row for row, own in self.arms.items() if own == arm])

    def state(self, audits: int = 0) -> GoalInput:
        labelled, order = self.labelled, np.array(self.order, np.int64)
        everything, answers = np.ones(len(labelled), bool), self.task.unanswered(len(labelled))
        answers[labelled] = self.truth[labelled]
        drawn = self.in_arm("holdout")
        held_out = sampling.holdout_reserve(self.seed, self.holdout_share, self.copies, drawn, labelled)
        return GoalInput(
            task=self.task,
            answers=answers,
            labelled=labelled,
            training=order[~held_out[order]],
            population=everything,
            embedded=everything,
            complete=labelled,
            skipped=self.skipped.copy(),
            held_out=held_out,
            holdout_share=self.holdout_share,
            copies=self.copies,
            uploads=np.arange(0),
            seed=self.seed,
            batch_size=self.batch_size,
            fit=lambda rows: self._fit(tuple(rows.tolist())),
            learned=self._learned,
            in_progress=~everything,
            step_seed=int(self._rng.integers(2**31)),
            search=self._search,
            audit=self.audit,
            audits=audits,
        )

    def _train(self, rows: Rows) -> PoolModel:
        data = TrainingSet(
            self.vectors,
            np.flatnonzero(sampling.outside_holdout(self.seed, self.holdout_share, self.copies)),
            rows,
            self.task.targets(self.truth[rows]),
            task=self.task.name,
            class_count=len(self.classes),
            groups=self.copies[rows],
        )
        return PoolModel(fit(data, seed=self.seed), self.vectors)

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
            labels=self.task.targets(self.truth[labelled]),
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
