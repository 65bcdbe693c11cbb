"""Commands for labels."""

from itertools import islice
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from nextpick.batching import batched
from nextpick_tools.cli.commands import Commands
from nextpick_tools.cli.label_files import label_in_cell, read_labels
from nextpick_tools.cli.options import Annotator, AsJson, FileFlags, Ids, ItemId, Limit, OwnOnly, PoolName
from nextpick_tools.cli.output import Failure, counted, listing, note, progress_bar, warn
from nextpick_tools.cli.pools import IDS_PER_WRITE
from nextpick_tools.cli.service import Service

app = Commands("Add, correct and list labels.")


@app.command()
def add(
    client: Service,
    source: Annotated[Path, Argument(metavar="FILE", help="With id, label and maybe annotator.")],
    pool: PoolName,
    *,
    annotator: Annotator = None,
    own_only: OwnOnly = None,
    number_rows: Annotated[bool, "The file has no ids, and its rows are those uploaded."] = False,
    file: FileFlags,
) -> None:
    """Add or correct labels from a file. A row without a label is passed over."""
    from nextpick.client.errors import NextpickError

    with progress_bar() as update:
        entries, agreed = read_labels(client, client.pool(pool), source, file, number_rows)
        total, recorded = len(entries) + len(agreed), 0
        entries += _still_unlabelled(client, pool, agreed)
        for number, some in enumerate(batched(entries, IDS_PER_WRITE)):
            update("Sending labels", start := number * IDS_PER_WRITE, len(entries))
            try:
                answer = client.add_labels(pool, some, annotator, own_only=own_only)
            except NextpickError as error:
                if not start:
                    raise
                raise Failure(
                    f"{error} The first {start:,} labels are in; sending them again is safe."
                ) from None
            _warn_of_overruled(answer.overruled)
            recorded += answer.recorded
    note(f"Recorded {counted(recorded, 'label')}; {total - recorded:,} stood already.")


def _warn_of_overruled(ids: list[str]) -> None:
    if ids:
        items = counted(len(ids), "item")
        warn(f"Someone else's label stands on {items}, such as {ids[0]!r}. Yours is a vote.")


def _still_unlabelled(client: Service, pool: str, agreed: dict[str, Any]) -> list[dict[str, Any]]:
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
    client: Service,
    item: ItemId,
    label: Annotated[str, Argument(help="A class, or JSON for the other tasks.")],
    pool: PoolName,
    annotator: Annotator = None,
    own_only: OwnOnly = None,
) -> None:
    """Add or correct one label."""
    value = label_in_cell(client.pool(pool).task, item, label)
    answer = client.add_labels(pool, {item: value}, annotator, own_only=own_only)
    _warn_of_overruled(answer.overruled)
    note(f"{pool} has {counted(answer.labelled, 'labelled item')}.")


@app.command()
def retract(
    client: Service, ids: Ids, pool: PoolName, annotator: Annotator = None, own_only: OwnOnly = None
) -> None:
    """Take labels back. The history keeps them."""
    answer = client.add_labels(pool, dict.fromkeys(ids), annotator, own_only=own_only)
    note(f"Retracted {counted(answer.recorded, 'label')}.")


@app.command()
def withdraw(
    client: Service,
    pool: PoolName,
    annotator: Annotator = None,
    snapshot: Annotated[
        int | None,
        Option(min=0, help="The version of an upload. `nextpick labels withdrawals` lists them."),
    ] = None,
) -> None:
    """Take back every label of one annotator or one import."""
    if (annotator is None) == (snapshot is None):
        raise Failure("Give either --annotator or --snapshot.")
    done = client.withdraw(pool, annotator, snapshot=snapshot)
    note(f"Withdrew {counted(done.labels, 'label')}. `nextpick labels restore {done.number}` undoes that.")


@app.command()
def restore(
    client: Service, number: Annotated[int, Argument(min=1, help="Of the withdrawal.")], pool: PoolName
) -> None:
    """Undo a withdrawal."""
    note(f"Restored {counted(client.undo_withdrawal(pool, number).restored, 'label')}.")


@app.command()
def withdrawals(client: Service, pool: PoolName, as_json: AsJson = False) -> None:
    """Show the withdrawals so far, and the imports that could be withdrawn."""
    found = client.withdrawals(pool)
    listing(found.data, as_json, "number annotator snapshot labels time=created_at undone=undone_at")
    for one in found.imports:
        note(f"The upload of version {one.snapshot} has {counted(one.labels, 'standing label')}.")


@app.command("list")
def list_labels(client: Service, pool: PoolName, limit: Limit = None, as_json: AsJson = False) -> None:
    """Show the labels as they stand."""
    found, columns = islice(client.labels(pool), limit), "id label annotators time=labelled_at"
    listing(found, as_json, columns, annotators=lambda label: ", ".join(label.annotators) or None)


@app.command()
def history(
    client: Service,
    pool: PoolName,
    item: Annotated[str | None, Option("--id", help="Only this item.")] = None,
    annotator: Annotator = None,
    as_json: AsJson = False,
) -> None:
    """Show every label, correction and retraction."""
    found = client.label_history(pool, id=item, annotator=annotator)
    listing(found, as_json, "time=created_at id label annotator source current")
