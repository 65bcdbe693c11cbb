"""Commands for pools, their classes and their items."""

from pathlib import Path
from typing import Annotated

import typer

from nextpick_tools.cli import output
from nextpick_tools.cli.goals import GoalFlags
from nextpick_tools.cli.options import AsJson, PoolFlags, PoolName, Url, Yes, grouped
from nextpick_tools.cli.output import Failure, counted, note
from nextpick_tools.cli.questions import confirm
from nextpick_tools.cli.service import connect

app = typer.Typer(help="List, create, change and delete pools.", no_args_is_help=True)
classes_app = typer.Typer(help="List, add, rename and merge a pool's classes.", no_args_is_help=True)

Name = Annotated[str, typer.Argument(metavar="POOL")]
Ids = Annotated[list[str] | None, typer.Argument(metavar="[ID]...")]

IDS_PER_WRITE = 10_000


@app.command("list")
def list_pools(as_json: AsJson = False, url: Url = None) -> None:
    """Show the pools and how far each has come."""
    with connect(url) as client:
        found = list(client.pools())
        output.listing(
            found,
            as_json,
            "name task strategy items labelled leased ranked",
            lambda pool: (
                *(pool.name, pool.task, pool.strategy),
                *(pool.counts.items, pool.counts.labelled, pool.counts.leased),
                pool.ranking and pool.ranking.depth,
            ),
        )
    output.warn(f"{pool.name}: {notice.message}" for pool in found for notice in pool.notices)


@app.command()
def show(pool: Name, as_json: AsJson = False, url: Url = None) -> None:
    """Show a pool's settings and counts."""
    with connect(url) as client:
        found = client.pool(pool)
    output.details(found, as_json)
    output.warn(notice.message for notice in found.notices)


@app.command()
@grouped
def create(pool: Name, flags: PoolFlags, aim: GoalFlags, as_json: AsJson = False, url: Url = None) -> None:
    """Create a pool. One that exists takes the settings given."""
    with connect(url) as client:
        output.details(client.put_pool(pool, **flags.settings() | aim.settings()), as_json)


@app.command()
@grouped
def update(pool: Name, flags: PoolFlags, aim: GoalFlags, as_json: AsJson = False, url: Url = None) -> None:
    """Change the settings given."""
    with connect(url) as client:
        output.details(client.update_pool(pool, **flags.settings() | aim.settings()), as_json)


@app.command()
def delete(pool: Name, yes: Yes = False, url: Url = None) -> None:
    """Delete a pool with its items, labels and jobs, for good."""
    with connect(url) as client:
        counts = client.pool(pool).counts
        _confirm(
            f"Delete {pool} with its {counted(counts.items, 'item')} and {counted(counts.labelled, 'label')}",
            yes,
        )
        client.delete_pool(pool)
    note(f"Deleted {pool}.")


def _confirm(deed: str, yes: bool) -> None:
    if not yes:
        confirm(f"{deed} for good?", "--yes")


@classes_app.command("list")
def list_classes(pool: PoolName, as_json: AsJson = False, url: Url = None) -> None:
    """Show the classes, and how many items have each."""
    with connect(url) as client:
        output.listing(client.class_counts(pool), as_json, "class labelled", lambda c: (c.name, c.labelled))


@classes_app.command()
def add(
    names: Annotated[list[str], typer.Argument(metavar="CLASS...")], pool: PoolName, url: Url = None
) -> None:
    """Add classes."""
    with connect(url) as client:
        classes = client.change_classes(pool, add=names).classes
    note(f"Classes in {pool}: {len(classes):,}.")


@classes_app.command()
def rename(old: str, new: str, pool: PoolName, url: Url = None) -> None:
    """Rename a class. Its labels follow."""
    with connect(url) as client:
        if new in client.pool(pool).classes:
            raise Failure(f"{pool} has a class {new!r} already. `nextpick classes merge` joins classes.")
        client.change_classes(pool, rename={old: new})
    note(f"Renamed {old!r} to {new!r}.")


@classes_app.command()
def merge(
    names: Annotated[list[str], typer.Argument(metavar="CLASS...")],
    into: Annotated[
        str, typer.Option(help="The class that they become: one of them, another, or a new one.")
    ],
    pool: PoolName,
    url: Url = None,
) -> None:
    """Make one class of several. Their labels follow."""
    with connect(url) as client:
        classes = client.change_classes(pool, rename=dict.fromkeys(names, into)).classes
    note(f"Merged into {into!r}. Classes in {pool}: {len(classes):,}.")


def erase(
    pool: PoolName,
    ids: Ids = None,
    file: Annotated[Path | None, typer.Option(help="UTF-8 text with one id a line.")] = None,
    yes: Yes = False,
    url: Url = None,
) -> None:
    """Remove items with their vectors and labels, for good.

    Later uploads leave these ids out.
    """
    try:
        listed = [] if file is None else file.read_text(encoding="utf-8-sig").split("\n")
    except UnicodeError:
        raise Failure(f"{file} is not UTF-8 text.") from None
    wanted = list(dict.fromkeys(item for item in [*(ids or ()), *listed] if item.strip()))
    if not wanted:
        raise Failure("Name the items to erase, as arguments or in --file.")
    with connect(url) as client:
        _confirm(f"Erase {counted(len(wanted), 'item')} from {pool}", yes)
        runs = (wanted[start : start + IDS_PER_WRITE] for start in range(0, len(wanted), IDS_PER_WRITE))
        erased = sum(client.erase(pool, run).erased for run in runs)
    note(f"Erased {counted(erased, 'item')}.")
    if erased < len(wanted):
        output.warn(
            [f"{pool} did not have {len(wanted) - erased:,} of the ids. They are barred all the same."]
        )
