"""Commands for a pool's groups."""

from typing import Annotated

from typer import Argument, Option

from nextpick_tools.cli import output
from nextpick_tools.cli.commands import Commands
from nextpick_tools.cli.options import AsJson, PoolName
from nextpick_tools.cli.output import Failure, counted, listing, note
from nextpick_tools.cli.service import Service

app = Commands("See a pool as groups of like items, and name them.")

Group = Annotated[int, Argument(help="Its number in `nextpick groups list`.")]


def _show(client: Service, pool: str, count: int | None, as_json: bool) -> None:
    view = client.groups(pool, count)
    if view.result is None or view.stale:
        raise Failure(view.error or "The groups are still being computed. Try again.")
    groups = view.result.groups
    typical = {item.id: item for item in client.items(pool, [one.examples[0] for one in groups])}
    listing(
        groups,
        as_json,
        "group size name words typical",
        words=lambda group: ", ".join(group.words) or None,
        typical=lambda group: output.preview(typical.get(group.examples[0])),
    )


@app.command("list")
def list_groups(
    client: Service,
    pool: PoolName,
    count: Annotated[int | None, "How many. Default: as last time, or up to 100."] = None,
    as_json: AsJson = False,
) -> None:
    """Show each group's telling words and most typical item. `nextpick items --group` lists its items."""
    _show(client, pool, count, as_json)


@app.command()
def name(
    client: Service,
    group: Group,
    name: Annotated[str, Argument(metavar="CLASS", help="An empty one takes the name back.")],
    pool: PoolName,
    leave_out: Annotated[
        list[str] | None, Option(metavar="ID", help="An item that does not belong; repeatable.")
    ] = None,
) -> None:
    """Suggest a class for a group's items. It makes no labels."""
    done = client.name_group(pool, group, name or None, leave_out=leave_out or ())
    note(f"Suggested {done.name} for {counted(done.suggested, 'item')}." if name else "Took the name back.")


@app.command()
def split(client: Service, group: Group, pool: PoolName, as_json: AsJson = False) -> None:
    """Divide a group in two, and show the groups."""
    client.start_split(pool, group)
    _show(client, pool, None, as_json)
