"""Which items to ask about, in rounds, each with its prompt."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import NamedTuple

from nextpick.client import Client
from nextpick.client.errors import BadArgument
from nextpick.connectors.llm import prompt
from nextpick.schemas.fields import MAX_BATCH
from nextpick.schemas.jobs import Job
from nextpick.schemas.pools import Pool
from nextpick.tasks import TASK_SPECS

Wait = Callable[[Job], Job]

SMALLEST_ROUND, LARGEST_ROUND = 20, 1000
GROWTH = 1 / 3
"""A round's size as a share of the answers so far. The next round is chosen in the light of its answers."""


class Round(NamedTuple):
    pool: Pool
    class_epoch: int
    prompts: dict[str, prompt.Prompt]
    """By item."""
    unreadable: list[str]
    """Items that have nothing to show to the model."""
    answered: int
    unanswered: int

    def with_answers(self, count: int) -> "Round":
        return self._replace(answered=self.answered + count, unanswered=self.unanswered - count)


@dataclass(frozen=True)
class Questions:
    client: Client
    pool: str
    source: str
    budget: int | None
    """The most answers that the source may have in all, so that a resumed run spends only the rest."""
    examples: int

    def calls_left(self, last: Round) -> int:
        if self.budget is None:
            return last.unanswered
        return max(0, min(last.unanswered, self.budget - last.answered))

    def preview(self, wait: Wait) -> Round:
        return self._round(SMALLEST_ROUND, "random", (), wait)

    def after(self, last: Round, passed_over: Collection[str], wait: Wait) -> Round:
        """`last` has the counts as they are now."""
        left = self.calls_left(last)
        if left == last.unanswered:
            return self._round(min(left, LARGEST_ROUND), "random", passed_over, wait)
        size = min(left, LARGEST_ROUND, max(SMALLEST_ROUND, round(GROWTH * last.answered)))
        return self._round(size, "auto", passed_over, wait)

    def _round(self, size: int, strategy: str, passed_over: Collection[str], wait: Wait) -> Round:
        client, epoch = self.client, self.client.class_renames(self.pool).class_epoch
        pool = _checked(client.pool(self.pool))
        limit = min(MAX_BATCH, size + len(passed_over))
        job = wait(client.start_asking(self.pool, self.source, limit, strategy=strategy))
        picks = [pick for pick in client.results(job) if pick.id not in passed_over][:size]
        nearest = {pick.id: (pick.examples or [])[: self.examples] for pick in picks}
        needed = [*nearest, *(example for some in nearest.values() for example in some)]
        items = {item.id: item for item in client.items(self.pool, needed)}
        prompts, unreadable = {}, []
        for item, examples in nearest.items():
            if item in items and (content := prompt.content_of(items[item])):
                shown = [items[example] for example in examples if example in items]
                prompts[item] = prompt.build(pool, content, shown)
            else:
                unreadable.append(item)
        counts = job.diagnostics["answered"], job.diagnostics["unanswered"]
        return Round(pool, epoch, prompts, unreadable, *counts)


def _checked(pool: Pool) -> Pool:
    if not TASK_SPECS[pool.task].chooses_classes:
        raise BadArgument(f"A language model can label classification and multilabel pools, not {pool.task}.")
    if len(pool.classes) < (1 if prompt.takes_several(pool) else 2):
        raise BadArgument(
            f"The model needs classes to choose from: nextpick pools update {pool.name} --classes A,B"
        )
    return pool
