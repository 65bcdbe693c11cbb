"""`nextpick upload`: from a file to a ranked pool."""

import dataclasses
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from nextpick.tasks import TASK_SPECS
from nextpick_tools.cli import output
from nextpick_tools.cli.goals import GoalFlags
from nextpick_tools.cli.options import AsJson, FileFlags, PoolFlags, PoolName, Source
from nextpick_tools.cli.output import Failure, confirm, counted, note, progress_bar, warn
from nextpick_tools.cli.service import Service, follow, follow_embedding, warn_of_not_embedded

if TYPE_CHECKING:
    from nextpick.client.snapshots import UploadOptions
    from nextpick.schemas.pools import Pool
    from nextpick.schemas.snapshots import Snapshot

_BEARING_ON_FILES = {"task", "classes", "open_classes", "box_unit", "embedder"}
_NOT_EMBEDDED = "The pool has neither an embedder nor embeddings, so the picks are random."


def upload(
    client: Service,
    source: Source,
    pool: PoolName,
    *,
    replace: Annotated[bool, "Take items that the file lacks out of the pool."] = False,
    changed: Annotated[
        Literal["refuse", "keep_labels", "relabel"] | None,
        "What to do where the file has something else under an item's id. Default: ask.",
    ] = None,
    wait: Annotated[bool, "Wait until the pool is embedded and ranked."] = True,
    embedding_space: Annotated[str | None, "Names the model that made the embeddings."] = None,
    image_paths: Annotated[bool, "Send paths and no images, where the workers may read them."] = False,
    number_rows: Annotated[bool, "The file has no ids, and its rows are the items 0, 1, ..."] = False,
    correct_labels: Annotated[bool, "The file's labels replace those that differ. Default: ask."] = False,
    dry_run: Annotated[bool, "Check the file and show how its columns are read, but change nothing."] = False,
    settings: PoolFlags,
    goal: GoalFlags,
    file: FileFlags,
    as_json: AsJson = False,
) -> None:
    """Send a file or an image folder to a pool, and rank it.

    The pool is created if need be. The file is applied whole or not at all.
    """
    from nextpick.client.errors import Conflict

    wanted = settings.settings() | goal.settings()
    # The class to find may be one that only the file's labels bring.
    later = {"goal": wanted.pop("goal")} if goal.class_ and not settings.classes else {}
    spec = TASK_SPECS.get(settings.task or "")
    if source.is_dir() and spec and spec.label != "boxes" and not file.file_format:
        file = dataclasses.replace(file, format="images")
    options: UploadOptions = {
        "mode": "replace" if replace else "merge",
        "changed": changed or "refuse",
        "check_unlabelled": changed in (None, "refuse"),
        "correct_labels": correct_labels,
        "embedding_space": embedding_space,
    }

    def send(dry_run: bool) -> "Snapshot":
        read = file.read_options(number_rows=number_rows)
        try:
            with progress_bar("Uploading") as update:
                options["progress"] = lambda sent: update(f"Uploading: {counted(sent, 'item')}", 0, None)
                options["dry_run"] = dry_run
                return client.upload_file(
                    pool, source, file.file_format, read, image_paths=image_paths, **options
                )
        except Conflict as refusal:
            if refusal.code != "item_changed" or changed is not None or not options["check_unlabelled"]:
                raise
            _ask_to_replace(pool, refusal.problem)
            options["changed"] = "relabel" if refusal.problem["labelled"] else "refuse"
            options["check_unlabelled"] = False
            return send(dry_run)

    with _pool_for_upload(client, pool, wanted, file, send, dry_run=dry_run) as before:
        snapshot = send(dry_run)
    if snapshot.labels_differing and not dry_run and _wants_corrections(snapshot.labels_differing):
        options["correct_labels"] = True
        snapshot = _with_corrections(snapshot, send(False))
    if as_json:
        output.json_lines([snapshot])
    note(_summary(pool, snapshot, "Would upload" if dry_run else "Uploaded"))
    output.note_columns(snapshot.columns)
    warn(*snapshot.warnings)
    if file.unlabelled is not None and before.counts.labelled:
        _warn_of_standing_placeholders(client, pool, file.unlabelled)
    if dry_run:
        return
    if later and goal.class_ and set(client.pool(pool).classes) <= {goal.class_}:
        later["classes"] = [goal.class_, "other" if goal.class_ != "other" else "not other"]
        note(f"The classes are {' and '.join(later['classes'])}.")
    after = client.update_pool(pool, **later) if later else client.pool(pool)
    if after.task != before.task:
        note(f"The task is {after.task}, as the file's labels show.")
    if wait:
        if embedding := follow_embedding(client, pool):
            if embedding.state == "failed":
                raise Failure(f"The items are in the pool, but were not embedded: {embedding.error}")
            warn_of_not_embedded(client, pool, embedding.skipped)
        _wait_for_ranking(client, pool, snapshot.version)


def _ask_to_replace(pool: str, problem: dict[str, Any]) -> None:
    fate = f", and end the labels of {problem['labelled']:,}" if problem["labelled"] else ""
    confirm(
        f"The file has something else under the ids of {counted(problem['count'], 'item')} in {pool}, "
        f"such as {problem['item']!r}. If these are new items, keep them apart with --id-prefix. "
        f"If they are the same items, give --changed keep_labels. Replace them{fate}?",
        "--changed relabel",
    )


def _wants_corrections(count: int) -> bool:
    question = f"The file has another label for {counted(count, 'item')}. Take the file's?"
    return sys.stdin.isatty() and typer.confirm(question, err=True)


def _with_corrections(first: "Snapshot", second: "Snapshot") -> "Snapshot":
    notices = [notice for notice in first.notices if notice.code != "labels_differ"]
    return first.model_copy(
        update={
            "version": second.version,
            "labels_applied": first.labels_applied + second.labels_applied,
            "labels_ignored": first.labels_ignored - second.labels_applied,
            "labels_differing": 0,
            "notices": notices,
            "warnings": [notice.message for notice in notices],
        }
    )


@contextmanager
def _pool_for_upload(
    client: Service,
    name: str,
    settings: dict[str, Any],
    file: FileFlags,
    send: Callable[[bool], object],
    *,
    dry_run: bool,
) -> Iterator["Pool"]:
    """A refused file leaves no empty pool behind, and an old pool as it was. So does a dry run."""
    from nextpick.client.errors import Invalid, NextpickError, NotFound, Unreachable
    from nextpick.schemas.pools import PoolIn

    old = None
    with suppress(NotFound):
        old = client.pool(name)
    if old is None and file.file_format == "coco":
        settings = {"task": "detection"} | settings
    was = {} if old is None else old.model_dump(mode="json")
    changes = {key for key, value in settings.items() if was.get(key) != value}
    if old is not None and old.version and changes and not dry_run:
        # Some settings end a goal or begin an embedding, which to set them back would not undo.
        with suppress(*[Invalid] * bool(changes & _BEARING_ON_FILES)):
            send(True)
    pool = old if old is not None and dry_run else client.put_pool(name, **settings)

    def undo() -> None:
        if old is not None:
            now = pool.model_dump(mode="json")
            client.update_pool(name, **{key: was[key] for key in PoolIn.model_fields if was[key] != now[key]})
        elif not client.pool(name).version:
            client.delete_pool(name)

    try:
        yield pool
    except Exception as error:
        if not isinstance(error, Unreachable):
            with suppress(NextpickError):
                undo()
        raise
    if dry_run and old is None:
        undo()


def _summary(pool: str, snapshot: "Snapshot", verb: str) -> str:
    figures = {
        "new": snapshot.added,
        "updated": snapshot.updated,
        "taken out": snapshot.removed,
        "left out as erased": snapshot.erased,
        "to be labelled again": snapshot.relabelled,
        "labelled by the file": snapshot.labels_applied,
        "kept the label they had": snapshot.labels_ignored,
    }
    parts = ", ".join(f"{number:,} {what}" for what, number in figures.items() if number)
    return f"{verb} {counted(snapshot.items, 'item')} to {pool}{parts and ': '}{parts}."


def _warn_of_standing_placeholders(client: Service, pool: str, unlabelled: str) -> None:
    from nextpick.formats.label_cells import means_unlabelled

    found = [
        one for one in client.labels(pool) if not one.annotators and means_unlabelled(one.label, unlabelled)
    ]
    if found:
        warn(
            f"An upload never withdraws a label, so {found[0].label} from before stands on "
            f"{counted(len(found), 'item')}, such as {found[0].id!r}. Delete the pool and upload again, "
            "or use `nextpick labels retract`."
        )


def _wait_for_ranking(client: Service, name: str, version: int) -> None:
    pool = client.pool(name)
    if not pool.auto_select:
        note(f"auto_select is off. `nextpick jobs run --pool {name}` ranks the pool.")
        return
    if not pool.counts.remaining:
        note("No item needs a label.")
        return
    # A job from before the upload comes first. The service starts the next as that one ends.
    while job := next(client.jobs(pool=name, kind="select"), None):
        if job.version >= version:
            job = follow(client, job)
            if pool.goal and not job.result_count:
                note(client.goal(name).message)
                return
            ranked = counted(job.result_count, "item")
            if (
                not pool.embedding_space
                and job.diagnostics.get("probabilities") == "none"
                and pool.strategy not in ("random", "score")
            ):
                data = next(client.items(name)).data or {}
                warn(_NOT_EMBEDDED if {"text", "image"} & data.keys() else output.NOTHING_TO_GO_BY)
            note(f"Ranked {ranked} with {job.strategy}. Label them at {client.url}/")
            return
        if job.ended:
            return
        follow(client, job)
