"""`nextpick columns`: what a pool's columns are used for."""

from typing import Annotated, Any

from typer import Argument

from nextpick_tools.cli.options import AsJson, PoolName
from nextpick_tools.cli.output import Failure, counted, listing, note, warn
from nextpick_tools.cli.service import Service

_USES = "id, text, label, number, category, boolean, date, date_dmy, date_mdy, words, shown or unused"


def columns(
    client: Service,
    pool: PoolName,
    changes: Annotated[
        list[str] | None, Argument(metavar="[NAME=USE]...", help=f"A column's new use: {_USES}.")
    ] = None,
    unlabelled: Annotated[
        str | None, 'In a column that becomes the label, the cells that mean "no label".'
    ] = None,
    correct_labels: Annotated[bool, "That column's labels replace those that differ."] = False,
    as_json: AsJson = False,
) -> None:
    """Show what each column is used for, or change it. The vectors and the model follow."""
    uses: dict[str, Any] = {}
    for change in changes or ():
        name, _, use = change.rpartition("=")
        if not name:
            raise Failure(f"Give NAME=USE, not {change!r}. A use is {_USES}.")
        uses[name] = use
    if uses:
        done = client.change_columns(pool, uses, unlabelled=unlabelled, correct_labels=correct_labels)
        warn(*done.warnings)
        if done.labels_applied:
            note(f"Took {counted(done.labels_applied, 'label')}.")
    listing(
        client.columns(pool),
        as_json,
        "column=name use why",
        why=lambda column: "gives the label away" if column.gives_label_away else column.code,
    )
