"""Commands for pools, their classes and their items."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from nextpick.batching import batched
from nextpick_tools.cli import output
from nextpick_tools.cli.commands import Commands
from nextpick_tools.cli.goals import GoalFlags
from nextpick_tools.cli.options import AsJson, OptionalIds, PoolFlags, PoolName, Yes
from nextpick_tools.cli.output import Failure, confirm, counted, listing, note, warn, warn_of
from nextpick_tools.cli.service import Service

app = Commands("List, create, change and delete pools.")
classes_app = Commands("List, add, rename and merge a pool's classes.")

Name = Annotated[str, Argument(metavar="POOL")]

IDS_PER_WRITE = 10_000


@app.command("list")
def list_pools(client: Service, as_json: AsJson = False) -> None:
    """Show the pools and how far each has come."""
    found = list(client.pools())
    columns = "name task strategy items=counts.items labelled=counts.labelled leased=counts.leased ranked"
    listing(found, as_json, columns, ranked=lambda pool: pool.ranking and pool.ranking.depth)
    warn(*(f"{pool.name}: {notice.message}" for pool in found for notice in pool.notices))


@app.command()
def show(client: Service, pool: Name, as_json: AsJson = False) -> None:
    """Show a pool's settings and counts."""
    found = client.pool(pool)
    output.details(found, as_json)
    warn_of(found.notices)


@app.command()
def create(client: Service, pool: Name, flags: PoolFlags, goal: GoalFlags, as_json: AsJson = False) -> None:
    """Create a pool. One that exists takes the settings given."""
    output.details(client.put_pool(pool, **flags.settings() | goal.settings()), as_json)


@app.command()
def update(client: Service, pool: Name, flags: PoolFlags, goal: GoalFlags, as_json: AsJson = False) -> None:
    """Change the settings given."""
    output.details(client.update_pool(pool, **flags.settings() | goal.settings()), as_json)


@app.command()
def delete(client: Service, pool: Name, yes: Yes = False) -> None:
    """Delete a pool with its items, labels and jobs, for good."""
    counts = client.pool(pool).counts
    contents = f"{counted(counts.items, 'item')} and {counted(counts.labelled, 'label')}"
    if not yes:
        confirm(f"Delete {pool} with its {contents} for good?", "--yes")
    client.delete_pool(pool)
    note(f"Deleted {pool}.")


@classes_app.command("list")
def list_classes(client: Service, pool: PoolName, as_json: AsJson = False) -> None:
    """Show the classes, and how many items have each."""
    listing(client.class_counts(pool), as_json, "class=name labelled")


@classes_app.command()
def add(client: Service, names: Annotated[list[str], Argument(metavar="CLASS...")], pool: PoolName) -> None:
    """Add classes."""
    classes = client.change_classes(pool, add=names).classes
    note(f"Classes in {pool}: {len(classes):,}.")


@classes_app.command()
def rename(client: Service, old: str, new: str, pool: PoolName) -> None:
    """Rename a class. Its labels follow."""
    if new in client.pool(pool).classes:
        raise Failure(f"{pool} has a class {new!r} already. `nextpick classes merge` joins classes.")
    client.change_classes(pool, rename={old: new})
    note(f"Renamed {old!r} to {new!r}.")


@classes_app.command()
def merge(
    client: Service,
    names: Annotated[list[str], Argument(metavar="CLASS...")],
    into: Annotated[str, "The class that they become: one of them, another, or a new one."],
    pool: PoolName,
) -> None:
    """Make one class of several. Their labels follow."""
    classes = client.change_classes(pool, rename=dict.fromkeys(names, into)).classes
    note(f"Merged into {into!r}. Classes in {pool}: {len(classes):,}.")


def erase(
    client: Service,
    pool: PoolName,
    ids: OptionalIds = None,
    file: Annotated[Path | None, "UTF-8 text with one id a line."] = None,
    yes: Yes = False,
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
    if not yes:
        confirm(f"Erase {counted(len(wanted), 'item')} from {pool} for good?", "--yes")
    erased = sum(client.erase(pool, run).erased for run in batched(wanted, IDS_PER_WRITE))
    note(f"Erased {counted(erased, 'item')}.")
    if erased < len(wanted):
        warn(f"{pool} did not have {len(wanted) - erased:,} of the ids. They are barred all the same.")
