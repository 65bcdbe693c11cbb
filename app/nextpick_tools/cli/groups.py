"""Commands for a pool's groups."""

from typing import TYPE_CHECKING, Annotated

import typer

from nextpick_tools.cli import output
from nextpick_tools.cli.options import AsJson, PoolName, Url
from nextpick_tools.cli.output import Failure, counted, note
from nextpick_tools.cli.service import connect

if TYPE_CHECKING:
    from nextpick.client import Client

app = typer.Typer(help="See a pool as groups of like items, and name them.", no_args_is_help=True)

Group = Annotated[int, typer.Argument(help="Its number in `nextpick groups list`.")]


def _show(client: "Client", pool: str, count: int | None, as_json: bool) -> None:
    view = client.groups(pool, count)
    if view.result is None or view.stale:
        raise Failure(view.error or "The groups are still being computed. Try again.")
    groups = view.result.groups
    typical = {item.id: item.data for item in client.items(pool, [one.examples[0] for one in groups])}
    output.listing(
        groups,
        as_json,
        "group size name words typical",
        lambda g: (
            g.group,
            g.size,
            g.name,
            ", ".join(g.words) or None,
            output.preview(typical.get(g.examples[0])),
        ),
    )


@app.command("list")
def list_groups(
    pool: PoolName,
    count: Annotated[int | None, typer.Option(help="How many. Default: as last time, or up to 100.")] = None,
    as_json: AsJson = False,
    url: Url = None,
) -> None:
    """Show each group's telling words and most typical item. `nextpick items --group` lists its items."""
    with connect(url) as client:
        _show(client, pool, count, as_json)


@app.command()
def name(
    group: Group,
    name: Annotated[str, typer.Argument(metavar="CLASS", help="An empty one takes the name back.")],
    pool: PoolName,
    leave_out: Annotated[
        list[str] | None, typer.Option(metavar="ID", help="An item that does not belong; repeatable.")
    ] = None,
    url: Url = None,
) -> None:
    """Suggest a class for a group's items. It makes no labels."""
    with connect(url) as client:
        done = client.name_group(pool, group, name or None, leave_out=leave_out or ())
    note(f"Suggested {done.name} for {counted(done.suggested, 'item')}." if name else "Took the name back.")


@app.command()
def split(group: Group, pool: PoolName, as_json: AsJson = False, url: Url = None) -> None:
    """Divide a group in two, and show the groups."""
    with connect(url) as client:
        client.start_split(pool, group)
        _show(client, pool, None, as_json)
