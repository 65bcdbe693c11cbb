"""`nextpick label-studio`."""

import os
import signal
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Exit, Option

from nextpick_tools.cli.commands import Commands
from nextpick_tools.cli.goals import GoalFlags, note_machine_labels
from nextpick_tools.cli.operate import settings_for
from nextpick_tools.cli.output import Failure, counted, note, progress_bar, warn
from nextpick_tools.cli.service import (
    Service,
    connect,
    follow,
    follow_embedding,
    local_service,
    warn_of_not_embedded,
)

if TYPE_CHECKING:
    from nextpick.connectors.label_studio.sync import Pulled, Sync
    from nextpick.schemas.embedding import EmbeddingProgress

app = Commands("Work with Label Studio Community.")


@app.command()
def sync(
    url: Annotated[str, Option(envvar="LABEL_STUDIO_URL", help="Label Studio's address.")],
    project: Annotated[int, Option(min=1, help="The number in the address of the project's page.")],
    token: Annotated[
        str | None, Option(envvar="LABEL_STUDIO_API_KEY", help="A personal access token or a legacy one.")
    ] = None,
    watch: Annotated[bool, "Keep going until stopped."] = False,
    interval: Annotated[float, Option(min=0.1, max=86_400, help="Seconds between two looks.")] = 5,
    prelabels: Annotated[bool, "Show the model's proposals to annotators."] = False,
    control: Annotated[str | None, "The tag to learn from, if the project has several."] = None,
    pool: Annotated[str | None, Option("--pool", "-p", help="Default: label-studio-PROJECT.")] = None,
    strategy: Annotated[str | None, "Sets the pool's strategy."] = None,
    batch_size: Annotated[int | None, "Sets how many tasks a round ranks."] = None,
    embedder: Annotated[str | None, "Sets the model that embeds the tasks, or none."] = None,
    changed: Annotated[
        Literal["refuse", "keep_labels", "relabel"],
        "What to do where a labelled task now shows something else.",
    ] = "refuse",
    service: Annotated[
        str | None,
        Option(
            metavar="URL",
            help="nextpick's address. Default: NEXTPICK_URL, or http://127.0.0.1:8000 if that answers, "
            "or else a service inside this command.",
        ),
    ] = None,
    data_dir: Annotated[
        Path | None, "Run the service inside this command, on this folder (nextpick-data)."
    ] = None,
    *,
    goal: GoalFlags,
) -> None:
    """Bring a project's tasks and annotations into a pool, and make "Label All Tasks" serve its ranking."""
    from nextpick.client.connection import given
    from nextpick.connectors.label_studio.api import LabelStudio
    from nextpick.connectors.label_studio.config import find_control
    from nextpick.connectors.label_studio.sync import Options, Sync

    if token is None:
        raise Failure("Set LABEL_STUDIO_API_KEY to a token from Label Studio's page Account & Settings.")
    if service and data_dir:
        raise Failure("Give --service or --data-dir, not both.")
    settings: Any = given({"strategy": strategy, "batch_size": batch_size, "embedder": embedder})
    if embedder == "none":
        settings["embedder"] = None
    options = Options(
        pool or f"label-studio-{project}", control, prelabels, settings | goal.settings(), changed
    )
    with closing(LabelStudio(url, token, project)) as studio:
        # What is wrong on this side is said before a service is started for it.
        find_control(studio.project()[0]["label_config"], control)
        with _service(service, data_dir) as client:
            link = Sync(studio, client, options, warn)
            if watch:
                _watch(link, client, options.pool, interval)
            else:
                _once(link, client, options.pool)


@contextmanager
def _service(url: str | None, data_dir: Path | None) -> Iterator[Service]:
    with ExitStack() as stack:
        client = None
        if data_dir is None:
            with suppress(*(() if url or os.environ.get("NEXTPICK_URL") else (Failure,))):
                client = stack.enter_context(connect(url))
        if client is None:
            client, folder = stack.enter_context(local_service(data_dir)), settings_for(data_dir).folder()
            note(f"The service runs inside this command, at {client.url}, on the folder {folder}.")
        yield client


def _once(link: "Sync", client: Service, name: str) -> None:
    with progress_bar("Reading the project"):
        pulled = link.pull()
    _tell(pulled, name)
    _tell_embedding(client, name, follow_embedding(client, name))
    # A look at the queue starts a job if one is due, and each job that ends starts the next.
    client.next(name)
    while (job := next(client.jobs(pool=name, kind="select"), None)) and not job.ended:
        follow(client, job)
    with progress_bar("Sending the order"):
        ranked = link.push()
    if ranked:
        note(f'"Label All Tasks" serves {counted(ranked, "task")} in our order. Sync before they run out.')
        _tell_goal(client, name)
    elif _tell_why_not(client, name) in ("failed", "needs_job"):
        raise Exit(1)


def _watch(link: "Sync", client: Service, name: str, interval: float) -> None:
    from nextpick.client.errors import Conflict, TooMany, Unavailable, Unreachable
    from nextpick.connectors.label_studio.api import LabelStudioDown

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    note(f"Watching the project for the pool {name}. Ctrl-C stops.")
    # The loop tries again by itself, and says that it does.
    client.retry_seconds = 1
    down, embedding, reason = None, None, None
    with suppress(KeyboardInterrupt):
        while True:
            try:
                if any(vars(pulled := link.pull()).values()):
                    _tell(pulled, name)
                if (progress := client.pool(name).embedding) != embedding:
                    embedding = progress
                    _tell_embedding(client, name, progress)
                if ranked := link.push():
                    note(f'"Label All Tasks" serves {counted(ranked, "task")} in our order.')
                    _tell_goal(client, name)
                reason = _tell_why_not(client, name, reason)
                if down:
                    note("Both sides answer again.")
                down = None
            except (LabelStudioDown, Unreachable, Unavailable, TooMany, Conflict) as error:
                if type(error) is not down:
                    warn(f"{error} Trying again until it works.")
                down = type(error)
            time.sleep(interval)


def _tell(pulled: "Pulled", pool: str) -> None:
    removed = f", {counted(pulled.removed, 'deleted task')}" if pulled.removed else ""
    labels = counted(pulled.labels, "change")
    note(f"{pool}: {counted(pulled.items, 'new or changed task')}{removed}, {labels} of labels.")


def _tell_embedding(client: Service, pool: str, progress: "EmbeddingProgress | None") -> None:
    if progress is None:
        return
    if progress.state == "running":
        note(
            f"Embedding: {progress.done:,} of {progress.total:,}." if progress.total else "Loading the model."
        )
    elif progress.state == "failed":
        warn(f"Tasks were not embedded, so the order may be random. {progress.error}")
    else:
        warn_of_not_embedded(client, pool, progress.skipped)


def _tell_goal(client: Service, name: str) -> None:
    if client.pool(name).goal is None:
        return
    status = client.goal(name, wait=0)
    note(f"Goal {status.goal['kind']}: {status.state}. {status.message}")
    note_machine_labels(name, status)


def _tell_why_not(client: Service, name: str, told: str | None = None) -> str | None:
    """Why the pool has no item to offer, unless it has one or that was `told` already."""
    answer = client.next(name)
    reason = "goal_ended" if answer.reason == "exhausted" and client.pool(name).goal else answer.reason
    if reason == "goal_ended" and told != reason:
        _tell_goal(client, name)
        note("Tell the annotators to stop: Label Studio goes on serving the tasks that are left.")
    elif reason == "exhausted" and told != reason:
        note("No task is left to rank.")
    elif reason not in (None, "computing", told):
        hint = f"See `nextpick jobs list --pool {name}`."
        warn(f"The pool offers no task ({reason}), so Label Studio serves random ones. {hint}")
    return reason
