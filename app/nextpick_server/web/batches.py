"""Group commit: requests that arrive while one transaction runs share the next one.

Nothing waits for company, so a lone request is served at once. None is answered before its transaction,
which began after it arrived, has committed.
"""

import asyncio
import contextvars
import time
from collections import deque
from collections.abc import Callable, Hashable, Sequence
from contextlib import AbstractAsyncContextManager, nullcontext
from dataclasses import dataclass, field
from typing import Any, TypeVar

from starlette.concurrency import run_in_threadpool

from nextpick.formats.batch import FormatError
from nextpick_server.core import memory
from nextpick_server.core.errors import Refusal
from nextpick_server.web.problems import SharedFailure
from nextpick_server.web.turns import PATIENCE_SECONDS

Q = TypeVar("Q")
A = TypeVar("A")

MOST_ITEMS = 256
"""The most items in one batch. Each request says how many it has."""

Turn = Callable[[], AbstractAsyncContextManager[None]]


@dataclass
class _Waiting:
    request: Any
    items: int
    answer: asyncio.Future[Any]
    context: contextvars.Context = field(default_factory=contextvars.copy_context)
    since: float = field(default_factory=time.monotonic)


class Batches:
    def __init__(self) -> None:
        self._lines: dict[Hashable, tuple[deque[_Waiting], asyncio.Task[None]]] = {}

    async def submit(
        self,
        name: Hashable,
        work: Callable[[list[Q]], Sequence[A | Exception]],
        request: Q,
        items: int = 1,
        turn: Turn = nullcontext,
    ) -> A:
        """`work` answers or refuses each request of a batch. It and `turn` are the same for one `name`."""
        if name not in self._lines:
            line: deque[_Waiting] = deque()
            self._lines[name] = line, asyncio.create_task(self._serve(name, line, work, turn))
        waiting = _Waiting(request, items, asyncio.get_running_loop().create_future())
        self._lines[name][0].append(waiting)
        answer: A | Exception = await waiting.answer
        if isinstance(answer, Refusal | FormatError):
            # Its traceback is part of a cycle, which would keep the batch's bodies.
            answer.__traceback__ = None
        if isinstance(answer, Exception):
            raise SharedFailure from answer
        return answer

    async def _serve(
        self, name: Hashable, line: deque[_Waiting], work: Callable[[list[Any]], Sequence[Any]], turn: Turn
    ) -> None:
        while line:
            batch: list[_Waiting] = []
            try:
                async with turn():
                    batch = _take(line)
                    answers = await run_in_threadpool(batch[0].context.run, _do, work, batch)
            except Exception as error:
                batch = batch or _take(line)
                while line and time.monotonic() > line[0].since + PATIENCE_SECONDS:
                    batch.append(line.popleft())
                answers = [error] * len(batch)
            for waiting, answer in zip(batch, answers, strict=True):
                if not waiting.answer.done():
                    waiting.answer.set_result(answer)
        del self._lines[name]


def _take(line: deque[_Waiting]) -> list[_Waiting]:
    batch = [line.popleft()]
    room = MOST_ITEMS - batch[0].items
    while line and (room := room - line[0].items) >= 0:
        batch.append(line.popleft())
    return batch


def _do(work: Callable[[list[Any]], Sequence[Any]], batch: list[_Waiting]) -> Sequence[Any]:
    with memory.charged_to(None):
        return work([waiting.request for waiting in batch])
