"""Asks side by side, and stores each answer as it comes, so that a run can end at any moment."""

from collections import Counter, deque
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import islice

from nextpick.connectors.llm import answers
from nextpick.connectors.llm.prompt import answer_schema
from nextpick.connectors.llm.questions import Questions, Round
from nextpick.connectors.llm.server import NoAnswer, Reply, Server, ServerError, Stopped
from nextpick.connectors.sending import Entry, send_leniently
from nextpick.schemas.jobs import Job

TRIES = 2
"""Rounds in which an item's request may fail, before this run leaves it."""
MOST_FAILED, MOST_ERRORS = 3, 50
"""A run ends after so many failed requests in a row, or so many answers in a row that were no class."""


@dataclass
class Tally:
    """What this run has stored and spent."""

    answers: int = 0
    errors: int = 0
    """Those of `answers` that were no class."""
    confident: int = 0
    """How many answers came with a confidence."""
    tokens_in: int = 0
    tokens_out: int = 0
    unreadable: set[str] = field(default_factory=set)


class Labelling:
    def __init__(self, questions: Questions, server: Server, progress: Callable[[Tally], None]) -> None:
        self.tally = Tally()
        self._questions, self._server, self._progress = questions, server, progress
        self._failures: Counter[str] = Counter()
        self._last_failure: NoAnswer | None = None
        self._fatal: ServerError | None = None
        self._failed_in_a_row = self._errors_in_a_row = 0

    def run(self, last: Round) -> None:
        """Asks until no item is left, the budget is spent or `stop` is set. `last` is the preview."""
        with ThreadPoolExecutor(self._server.concurrency) as threads, suppress(Stopped):
            while self._questions.calls_left(last) and not self._server.stop.is_set():
                given_up = {item for item, count in self._failures.items() if count >= TRIES}
                last = self._questions.after(last, given_up | self.tally.unreadable, self._wait)
                if not (last.prompts or last.unreadable):
                    break
                self.tally.unreadable.update(last.unreadable)
                last = last.with_answers(self._ask(threads, last))
        if self._fatal:
            raise self._fatal
        if self._failures and self._questions.calls_left(last) and not self._server.stop.is_set():
            raise ServerError(f"{len(self._failures):,} of the items got no answer. {self._last_failure}")

    def _wait(self, job: Job) -> Job:
        def check(_: Job) -> None:
            if self._server.stop.is_set():
                self._questions.client.cancel(job)
                raise Stopped

        return self._questions.client.wait(job, progress=check)

    def _ask(self, threads: ThreadPoolExecutor, batch: Round) -> int:
        server, schema, before = self._server, answer_schema(batch.pool), self.tally.answers
        waiting = deque(islice(batch.prompts, self._questions.calls_left(batch)))
        running: dict[Future[Reply], str] = {}
        try:
            while True:
                while waiting and len(running) < server.width and not server.stop.is_set():
                    item = waiting.popleft()
                    running[threads.submit(server.ask, batch.prompts[item], schema)] = item
                if not running:
                    return self.tally.answers - before
                done = wait(running, return_when=FIRST_COMPLETED).done
                entries = [self._entry(batch, running.pop(future), future) for future in done]
                self._store(batch, [entry for entry in entries if entry])
                self._progress(self.tally)
        except BaseException:
            server.stop.set()
            raise

    def _entry(self, batch: Round, item: str, future: Future[Reply]) -> Entry | None:
        try:
            reply = future.result()
        except Stopped:
            return None
        except NoAnswer as error:
            self._failures[item] += 1
            self._last_failure, self._failed_in_a_row = error, self._failed_in_a_row + 1
            if self._failed_in_a_row >= MOST_FAILED:
                self._end(error)
            return None
        except ServerError as error:
            self._end(error)
            return None
        answer, tally = answers.read(batch.pool, reply), self.tally
        self._failures.pop(item, None)
        self._failed_in_a_row, self._errors_in_a_row = 0, self._errors_in_a_row + 1 if answer.error else 0
        if self._errors_in_a_row >= MOST_ERRORS:
            self._end(ServerError(f"{MOST_ERRORS} answers in a row were errors. The last: {answer.error}"))
        tally.tokens_in += reply.tokens_in
        tally.tokens_out += reply.tokens_out
        return {"id": item, **answer._asdict()}

    def _end(self, error: ServerError) -> None:
        """Requests that are under way are paid for, so their answers are still stored."""
        self._fatal = self._fatal or error
        self._server.stop.set()

    def _store(self, batch: Round, entries: list[Entry]) -> None:
        asked = self._questions
        add = partial(asked.client.add_suggestions, asked.pool, asked.source, class_epoch=batch.class_epoch)
        for stored, _ in send_leniently(entries, add):
            self.tally.answers += len(stored)
            self.tally.errors += sum(entry["error"] is not None for entry in stored)
            self.tally.confident += sum(entry["confidence"] is not None for entry in stored)
