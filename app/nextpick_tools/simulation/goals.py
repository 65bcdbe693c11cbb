"""Plays a goal to its end with the service's own rules. The data's labels stand in for the annotators."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

import numpy as np
import torch

from nextpick.schemas.goal_figures import Verdict
from nextpick.schemas.goal_settings import GoalKind
from nextpick_engine.models.learner.inputs import TrainingSet
from nextpick_engine.models.learner.training import fit
from nextpick_engine.monitor import Monitor
from nextpick_engine.numerics.space import Space
from nextpick_engine.numerics.storage import array_reader
from nextpick_engine.pool import Floats, Pool, Rows
from nextpick_engine.select import select
from nextpick_tools.simulation.errors import SimulationError
from nextpick_worker.data import sampling_groups
from nextpick_worker.data.sampling_groups import Mask
from nextpick_worker.jobs.goals.kinds import RULES
from nextpick_worker.jobs.goals.situation import Audit, Decision, Model, Search, Situation
from nextpick_worker.models.relevance import Query, Terms, Views


@dataclass
class Game:
    goal: GoalKind
    vectors: Floats
    truth: Rows
    """What people answer for each row."""
    classes: Sequence[str]
    batch_size: int
    seed: int
    strategy: str = "auto"
    params: Mapping[str, Any] | None = None
    hard: Mask | None = None
    """The rows that people skip."""
    learner: Callable[[Rows], Model] | None = None
    """In place of the service's."""
    texts: Sequence[str] | None = None
    query: Query | None = None
    """For a search that starts from the name of its class."""
    order: list[int] = field(default_factory=list)
    """The rows that people have labelled."""
    audit: Audit | None = None
    model: Model | None = None
    """The last one that the service would have stored."""

    def __post_init__(self) -> None:
        size = len(self.truth)
        self.answers, self.skipped = np.full(size, -1), np.zeros(size, bool)
        self.answers[self.order] = self.truth[self.order]
        self._keys = sampling_groups.random_keys(self.seed, "holdout", size)
        self._in_line = self._keys < self.goal.holdout_share
        self._holdout = self._in_line & (self.answers < 0)
        self._ranked = np.zeros(size, bool)
        self._rng = np.random.default_rng(self.seed)

    def play(self, on_step: Callable[[Verdict], None] = lambda _: None) -> Verdict:
        memory: dict[str, Any] = {}
        audits = 0
        while True:
            situation = self._situation(memory, audits)
            decision = RULES[self.goal.kind](self.goal, situation)
            memory, self.audit, self.model = decision.memory, decision.audit, decision.model or self.model
            audits = max(audits, self.audit.number if self.audit else 0)
            on_step(decision.verdict)
            if decision.verdict.state == "reached":
                return decision.verdict
            queue = self._picks(situation, decision) if decision.queue is None else decision.queue
            if not queue:
                raise SimulationError(f"The goal cannot be reached. {decision.verdict.message}")
            for entry in queue:
                row = entry if isinstance(entry, int) else entry.row
                self._ranked[row] = not isinstance(entry, int) and entry.sample is None
                self._answer(row)

    @property
    def machine_labels(self) -> Rows:
        """By row, and -1 for none."""
        labels = np.full(len(self.truth), -1)
        if self.audit is not None and self.audit.cut is not None:
            labels[self.audit.rows[: self.audit.cut]] = self.audit.answers[: self.audit.cut]
        return np.where((self.answers < 0) & ~self.skipped, labels, -1)

    def _answer(self, row: int) -> None:
        if self.hard is not None and self.hard[row]:
            self.skipped[row] = True
        else:
            self.answers[row] = self.truth[row]
            self.order.append(row)

    def _situation(self, memory: dict[str, Any], audits: int) -> Situation:
        everything, order = np.ones(len(self.truth), bool), np.array(self.order, np.int64)
        seed = int(self._rng.integers(2**31))
        return Situation(
            classes=self.classes,
            answers=self.answers.copy(),
            training=order[~self._holdout[order]],
            population=everything,
            embedded=everything,
            complete=self.answers >= 0,
            skipped=self.skipped.copy(),
            in_progress=~everything,
            holdout_order=sampling_groups.draw_order(self._keys, self._in_line, len(self.truth)),
            batch_size=self.batch_size,
            seed=seed,
            learn=self.learner or partial(Learned, self, seed=seed),
            search=self._search,
            memory=memory,
            audit=self.audit,
            audits=audits,
        )

    @cached_property
    def _views(self) -> Views:
        rows = np.arange(len(self.truth))
        space = Space(array_reader(self.vectors, torch.device("cpu")), rows, Monitor())
        return Views(Terms([self.texts]) if self.texts else None, space, rows >= 0)

    def _search(self, sought: str) -> Search:
        labelled_at = np.zeros(len(self.truth), np.int64)
        labelled_at[self.order] = 1 + np.arange(len(self.order))
        return Search(
            self._views, lambda: self.query, False, labelled_at, self._ranked, len(self.order), self.seed
        )

    def _picks(self, situation: Situation, decision: Decision) -> list[int]:
        """The strategy's, with the holdout mixed in."""
        held_out = int((self._holdout & ~situation.wanted).sum())
        served = Counter(holdout=held_out, active=int((~situation.wanted).sum()) - held_out)
        share = decision.holdout_share or self.goal.holdout_share
        arms = sampling_groups.plan({"holdout": share}, served, self.batch_size)
        line = situation.holdout_order[situation.wanted[situation.holdout_order]][: self.batch_size].tolist()
        labelled = np.sort(situation.training)
        pool = Pool(
            candidates=np.flatnonzero(situation.wanted & ~self._holdout),
            labelled=labelled,
            labels=self.answers[labelled],
            class_count=len(self.classes),
            embeddings=self.vectors,
        )
        choose = partial(
            select,
            strategy=self.strategy,
            batch_size=max(1, self.batch_size - min(len(line), arms.count("holdout"))),
            params=self.params,
            seed=situation.seed,
        )
        ranking = choose(pool) if decision.shortlist is None else decision.shortlist.rank(pool, choose)
        active = [pick.row for pick in ranking.picks]
        exhausted = len(active) == len(pool.candidates)
        return list(sampling_groups.interleave(arms, active, {"holdout": line}, exhausted=exhausted))


class Learned:
    def __init__(self, game: Game, rows: Rows, seed: int) -> None:
        population = np.arange(len(game.vectors))
        data = TrainingSet(game.vectors, population, rows, game.truth[rows], class_count=len(game.classes))
        self._vectors, self.trained = game.vectors, fit(data, seed=seed)

    def probabilities(self, rows: Rows) -> Floats:
        return self.trained.predict(self._vectors, rows)
