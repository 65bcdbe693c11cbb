"""Commands for labels, and for handing items out."""

from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from nextpick_tools.cli import output
from nextpick_tools.cli.options import AsJson, FileFlags, Limit, PoolName, Url, grouped
from nextpick_tools.cli.output import Failure, counted, note, progress_bar
from nextpick_tools.cli.pools import IDS_PER_WRITE
from nextpick_tools.cli.service import connect

if TYPE_CHECKING:
    from nextpick.client import Client
    from nextpick.schemas.labels import LabelsAccepted
    from nextpick.schemas.pools import Pool

app = typer.Typer(help="Add, correct and list labels.", no_args_is_help=True)

Annotator = Annotated[str | None, typer.Option("--annotator", "-a", help="The annotator's name.")]
Holder = Annotated[str, typer.Option("--annotator", "-a", help="Who holds the items.")]
OwnOnly = Annotated[
    bool | None,
    typer.Option(
        "--own-only/--overwrite",
        help="Whether someone else's answer is left alone. It is if you give a name.",
    ),
]
Ids = Annotated[list[str], typer.Argument(metavar="ID...")]

_WHY_EMPTY = {
    "computing": "A ranking is being computed. Try again, or give --wait.",
    "all_leased": "Others hold all ranked items.",
    "needs_job": "The ranking is used up. `nextpick jobs run` makes another.",
    "failed": "The last job failed. `nextpick jobs list` says why.",
    "exhausted": "The queue has nothing left to hand out to you.",
}


def label_in_cell(task: str, item: str, cell: Any) -> Any:
    """A label as a file or an argument spells it, in the shape of the pool's task."""
    from nextpick_server.tasks import TASKS

    return TASKS[task].read(item, cell, None, cell=True)


@app.command()
@grouped
def add(
    source: Annotated[Path, typer.Argument(metavar="FILE", help="With id, label and maybe annotator.")],
    pool: PoolName,
    *,
    annotator: Annotator = None,
    own_only: OwnOnly = None,
    number_rows: Annotated[
        bool, typer.Option("--number-rows", help="The file has no ids, and its rows are those uploaded.")
    ] = False,
    file: FileFlags,
    url: Url = None,
) -> None:
    """Add or correct labels from a file. A row without a label is passed over."""
    from nextpick.client.errors import NextpickError

    with connect(url) as client, progress_bar() as update:
        entries, agreed = _read_labels(client, client.pool(pool), source, file, number_rows)
        total, recorded = len(entries) + len(agreed), 0
        entries += _still_unlabelled(client, pool, agreed)
        for start in range(0, len(entries), IDS_PER_WRITE):
            update("Sending labels", start, len(entries))
            try:
                some = entries[start : start + IDS_PER_WRITE]
                recorded += _told(client.add_labels(pool, some, annotator, own_only=own_only)).recorded
            except NextpickError as error:
                if not start:
                    raise
                raise Failure(
                    f"{error} The first {start:,} labels are in; sending them again is safe."
                ) from None
    note(f"Recorded {counted(recorded, 'label')}; {total - recorded:,} stood already.")


def _told(answer: "LabelsAccepted") -> "LabelsAccepted":
    if answer.overruled:
        items = counted(len(answer.overruled), "item")
        output.warn(
            [f"Someone else's label stands on {items}, such as {answer.overruled[0]!r}. Yours is a vote."]
        )
    return answer


def _read_labels(
    client: "Client", pool: "Pool", source: Path, file: FileFlags, number_rows: bool
) -> tuple[list[dict[str, Any]], dict[str, Any]]:
    """Single labels, and by item those that an export has made of several votes."""
    from nextpick.client.matching import fitted_to
    from nextpick.formats.label_cells import check_new_classes
    from nextpick.formats.layout import folded
    from nextpick.formats.read import read_file
    from nextpick_server.tasks import TASKS

    entries, agreed, task = [], {}, pool.task
    warnings: dict[str, None] = {}
    options = file.read_options(
        number_rows=number_rows, allow_extra=True, feature_columns="none", votes=pool.labels_per_item > 1
    )
    for batch in fitted_to(client, pool, read_file(source, file.file_format, options)):
        warnings |= dict.fromkeys(batch.warnings)
        blank = [None] * len(batch.ids)
        for item, label, beside in zip(
            batch.ids, batch.labels or blank, batch.metadata or blank, strict=True
        ):
            if label is None or (label == [] and task == "classification"):
                continue
            cells = {folded(key): value for key, value in (beside or {}).items()}
            who, value = cells.get("annotator"), label_in_cell(task, item, label)
            if "; " in str(who) or ("labelled_at" in cells and cells.get("votes") not in (None, 0, 1)):
                agreed[item] = value
            else:
                named = {} if who in (None, "") else {"annotator": str(who)}
                entries.append({"id": item, "label": value} | named)
    named_classes = {name for entry in entries for name in TASKS[task].classes_of(entry["label"])}
    if pool.open_classes:
        check_new_classes(named_classes.difference(pool.classes), pool.classes)
    output.warn(warnings)
    if not entries and not agreed:
        raise Failure("The file has no labels. Name their column with --label-column.")
    return entries, agreed


def _still_unlabelled(client: "Client", pool: str, agreed: dict[str, Any]) -> list[dict[str, Any]]:
    """A consensus is nobody's vote: it must not join the votes that it came from, and cannot outvote them."""
    standing = {found.id: found.label for found in client.labels(pool)} if agreed else {}
    for item, label in agreed.items():
        if standing.get(item, label) != label:
            raise Failure(
                f"Item {item!r} has several votes in the file, and another label in {pool}. "
                "Overrule it with `nextpick settle`, or take its row out. Nothing was recorded."
            )
    return [{"id": item, "label": label} for item, label in agreed.items() if item not in standing]


@app.command("set")
def set_label(
    item: Annotated[str, typer.Argument(metavar="ID")],
    label: Annotated[str, typer.Argument(help="A class, or JSON for the other tasks.")],
    pool: PoolName,
    annotator: Annotator = None,
    url: Url = None,
    own_only: OwnOnly = None,
) -> None:
    """Add or correct one label."""
    with connect(url) as client:
        value = label_in_cell(client.pool(pool).task, item, label)
        labelled = _told(client.add_labels(pool, {item: value}, annotator, own_only=own_only)).labelled
    note(f"{pool} has {counted(labelled, 'labelled item')}.")


@app.command()
def retract(
    ids: Ids, pool: PoolName, annotator: Annotator = None, url: Url = None, own_only: OwnOnly = None
) -> None:
    """Take labels back. The history keeps them."""
    with connect(url) as client:
        answer = client.add_labels(pool, dict.fromkeys(ids), annotator, own_only=own_only)
    note(f"Retracted {counted(answer.recorded, 'label')}.")


@app.command()
def withdraw(
    pool: PoolName,
    annotator: Annotator = None,
    snapshot: Annotated[
        int | None,
        typer.Option(min=0, help="The version of an upload. `nextpick labels withdrawals` lists them."),
    ] = None,
    url: Url = None,
) -> None:
    """Take back every label of one annotator or one import."""
    if (annotator is None) == (snapshot is None):
        raise Failure("Give either --annotator or --snapshot.")
    with connect(url) as client:
        done = client.withdraw(pool, annotator, snapshot=snapshot)
    note(f"Withdrew {counted(done.labels, 'label')}. `nextpick labels restore {done.number}` undoes that.")


@app.command()
def restore(
    number: Annotated[int, typer.Argument(min=1, help="Of the withdrawal.")], pool: PoolName, url: Url = None
) -> None:
    """Undo a withdrawal."""
    with connect(url) as client:
        note(f"Restored {counted(client.undo_withdrawal(pool, number).restored, 'label')}.")


@app.command()
def withdrawals(pool: PoolName, as_json: AsJson = False, url: Url = None) -> None:
    """Show the withdrawals so far, and the imports that could be withdrawn."""
    with connect(url) as client:
        found = client.withdrawals(pool)
    output.listing(
        found.data,
        as_json,
        "number annotator snapshot labels time undone",
        lambda one: (one.number, one.annotator, one.snapshot, one.labels, one.created_at, one.undone_at),
    )
    for one in found.imports:
        note(f"The upload of version {one.snapshot} has {counted(one.labels, 'standing label')}.")


def reopen(
    ids: Ids,
    pool: PoolName,
    reviewer: Annotated[str | None, typer.Option(help="Who takes the decisions back.")] = None,
    url: Url = None,
    own_only: OwnOnly = None,
) -> None:
    """Take decisions of `nextpick settle` back. The votes count again."""
    with connect(url) as client:
        answer = client.settle(pool, dict.fromkeys(ids), reviewer, own_only=own_only)
    note(f"Reopened {counted(answer.recorded, 'item')}.")


@app.command("list")
def list_labels(pool: PoolName, limit: Limit = None, as_json: AsJson = False, url: Url = None) -> None:
    """Show the labels as they stand."""
    with connect(url) as client:
        output.listing(
            islice(client.labels(pool), limit),
            as_json,
            "id label annotators time",
            lambda label: (label.id, label.label, ", ".join(label.annotators) or None, label.labelled_at),
        )


@app.command()
def history(
    pool: PoolName,
    item: Annotated[str | None, typer.Option("--id", help="Only this item.")] = None,
    annotator: Annotator = None,
    as_json: AsJson = False,
    url: Url = None,
) -> None:
    """Show every label, correction and retraction."""
    with connect(url) as client:
        output.listing(
            client.label_history(pool, id=item, annotator=annotator),
            as_json,
            "time id label annotator source current",
            lambda event: (
                event.created_at,
                event.id,
                event.label,
                event.annotator,
                event.source,
                event.current,
            ),
        )


def next_items(
    pool: PoolName,
    annotator: Annotator = None,
    limit: Annotated[int, typer.Option("--limit", "-k", min=1, help="How many items.")] = 10,
    wait: Annotated[float, typer.Option(min=0, help="Seconds to wait while a ranking is computed.")] = 0,
    as_json: AsJson = False,
    url: Url = None,
) -> None:
    """Show the items most worth a label.

    With --annotator they are leased, and nobody else is given them.
    """
    with connect(url) as client:
        found = client.next(pool, annotator, limit, wait=wait)
    output.warn(notice.message for notice in found.notices)
    if found.reason:
        note("The goal is reached." if found.goal_reached else _WHY_EMPTY.get(found.reason, found.reason))
        return
    output.listing(
        found.data,
        as_json,
        "rank id prediction item",
        lambda item: (item.rank, item.id, item.prediction, output.preview(item.data)),
    )


def skip(
    ids: Ids,
    pool: PoolName,
    annotator: Holder,
    why: Annotated[str | None, typer.Option("--note", help="Why, for the lead.")] = None,
    url: Url = None,
) -> None:
    """Give items back, and never be offered them again."""
    with connect(url) as client:
        note(f"Skipped {counted(len(client.skip(pool, annotator, ids, note=why).skipped), 'item')}.")


def unskip(
    pool: PoolName,
    ids: Annotated[list[str] | None, typer.Argument(metavar="[ID]...")] = None,
    annotator: Annotated[
        str | None,
        typer.Option("--annotator", "-a", help="Only this annotator's skips. Default: everybody's."),
    ] = None,
    everything: Annotated[bool, typer.Option("--all", help="Every skip in the pool.")] = False,
    url: Url = None,
) -> None:
    """Take skips back, and bring retired items back."""
    if bool(ids) == everything or (everything and annotator):
        raise Failure("Give ids, or else --all with no --annotator.")
    with connect(url) as client:
        if ids and annotator:
            note(f"Took back {counted(len(client.unskip(pool, annotator, ids).unskipped), 'skip')}.")
        else:
            done = client.clear_skips(pool, ids or None)
            note(f"Cleared the skips of {counted(done.cleared, 'item')}; {done.brought_back:,} had retired.")


def release(ids: Ids, pool: PoolName, annotator: Holder, url: Url = None) -> None:
    """Give items back for anyone to take."""
    with connect(url) as client:
        note(f"Released {counted(len(client.release(pool, annotator, ids).released), 'item')}.")
