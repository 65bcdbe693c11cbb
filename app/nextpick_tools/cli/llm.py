"""`nextpick llm`."""

import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from importlib.util import find_spec
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

from nextpick_tools.cli.commands import Commands
from nextpick_tools.cli.options import PoolName, Yes
from nextpick_tools.cli.output import Failure, counted, note, printable, progress_bar, warn
from nextpick_tools.cli.service import Service, follow

if TYPE_CHECKING:
    from nextpick.connectors.llm.labelling import Tally
    from nextpick.connectors.llm.questions import Questions, Round
    from nextpick.connectors.llm.server import Server

OPENAI_URL = "https://api.openai.com/v1"
_RESUME = "The same command goes on from there."

app = Commands("Have a language model label first.")


@app.command()
def label(
    client: Service,
    pool: PoolName,
    model: Annotated[str, "The model's name on the server."],
    base_url: Annotated[
        str | None,
        Option(envvar="OPENAI_BASE_URL", metavar="URL", help="An OpenAI-compatible server. Default: OpenAI."),
    ] = None,
    budget: Annotated[
        int | None,
        Option(
            min=1, help="Stop at this many answers, earlier runs' included, on the items that teach most."
        ),
    ] = None,
    source: Annotated[str | None, "Store the answers under this name. Default: the model's."] = (None),
    examples: Annotated[int, Option(min=0, max=10, help="Labelled items to show with each item.")] = 5,
    concurrency: Annotated[int, Option(min=1, max=256, help="The most requests at a time.")] = 8,
    dry_run: Annotated[bool, "Print one prompt, and send nothing."] = False,
    yes: Yes = False,
) -> None:
    """Ask a language model about a pool's items, and store its answers as suggestions.

    The server's key is read from OPENAI_API_KEY.
    """
    if find_spec("openai") is None:
        raise Failure("This needs the extra llm: pip install 'nextpick[llm]'")
    from nextpick.connectors.llm.questions import Questions
    from nextpick.connectors.llm.server import Server

    key, stop = os.environ.get("OPENAI_API_KEY", "").strip(), threading.Event()
    if not (key or base_url or dry_run):
        raise Failure("Set OPENAI_API_KEY, or name a server that needs no key with --base-url.")
    server = Server(base_url or OPENAI_URL, key, model, concurrency=concurrency, stop=stop, warn=warn)
    with closing(server):
        questions = Questions(client, pool, source or model, budget, examples)
        preview = questions.preview(lambda job: follow(client, job))
        if not _announce(questions, preview, server):
            return
        if dry_run:
            for message in next(iter(preview.prompts.values())).messages:
                print(f"[{message['role']}]", *map(printable, message["content"].split("\n")), "", sep="\n")
            return
        if sys.stdin.isatty() and not yes:
            typer.confirm("Send them?", abort=True, err=True)
        _run(questions, preview, server)


def _announce(questions: "Questions", preview: "Round", server: "Server") -> bool:
    """Says what will be sent, and gives whether there is anything."""
    calls, pool = questions.calls_left(preview), preview.pool
    if preview.answered:
        note(f"The source {questions.source!r} has {counted(preview.answered, 'answer')} already.")
    if not calls:
        note("That uses up the budget." if preview.unanswered else "No item is left to ask about.")
        return False
    if not (prompts := preview.prompts.values()):
        raise Failure("A language model needs texts or a table's rows, and these items have neither.")
    shown = max(len(prompt.examples) for prompt in prompts) // 2
    parts = ["the classes", *["their descriptions"] * bool(pool.class_descriptions)]
    parts += ["the guidelines"] * bool(pool.guidelines)
    parts += [f"up to {counted(questions.examples, 'labelled item')} as examples"] * bool(shown)
    length = sum(len(message["content"]) for prompt in prompts for message in prompt.messages) / len(prompts)
    note(f"Will send {counted(calls, 'item')} of the pool {pool.name!r} to {server.model} at {server.url}.")
    note(f"Each request holds {', '.join(parts)} and one item.")
    note(f"That is roughly {counted(round(calls * length / 4), 'token')} in all, at four characters a token.")
    return True


def _run(questions: "Questions", preview: "Round", server: "Server") -> None:
    from nextpick.client.errors import NextpickError
    from nextpick.connectors.llm.labelling import Labelling

    calls, tenths = questions.calls_left(preview), 0

    def show(tally: "Tally") -> None:
        nonlocal tenths
        line = f"{tally.answers:,} of {calls:,} answered, {_tokens(tally)}"
        update(line, tally.answers, calls)
        # A log has no bar.
        if not sys.stderr.isatty() and tenths < (tenths := 10 * tally.answers // calls) < 10:
            note(line)

    labelling = Labelling(questions, server, show)
    try:
        with _stopping_on_signals(server.stop) as caught, progress_bar() as update:
            labelling.run(preview)
    except NextpickError as error:
        if not labelling.tally.answers:
            raise
        _summarise(labelling.tally, questions.source)
        raise Failure(f"{error} What was answered is kept. {_RESUME}") from None
    _summarise(labelling.tally, questions.source)
    if caught:
        note(f"Stopped. {_RESUME}")
        raise typer.Exit(128 + caught[0])


def _tokens(tally: "Tally") -> str:
    return f"{counted(tally.tokens_in, 'token')} in and {tally.tokens_out:,} out"


def _summarise(tally: "Tally", source: str) -> None:
    note(f"Stored {counted(tally.answers, 'answer')} of the source {source!r}, for {_tokens(tally)}.")
    if tally.errors:
        note(f"Errors among them: {tally.errors:,}. `nextpick suggestions list` says what they were.")
    if tally.answers > tally.errors and not tally.confident:
        note("They have no confidence, since the server gave no token probabilities.")
    if tally.unreadable:
        warn(f"Passed over {counted(len(tally.unreadable), 'item')} without a text or a table's row.")


@contextmanager
def _stopping_on_signals(stop: threading.Event) -> Iterator[list[int]]:
    """The first signal lets the answers that are paid for arrive. A second ends the process at once."""
    caught: list[int] = []

    def on_signal(number: int, _: object) -> None:
        caught.append(number)
        stop.set()
        signal.signal(number, signal.SIG_DFL)
        os.write(2, b"\nWaiting for the requests that are under way. Ctrl-C again abandons them.\n")

    with ExitStack() as restore:
        for number in (signal.SIGINT, signal.SIGTERM):
            restore.callback(signal.signal, number, signal.signal(number, on_signal))
        yield caught
