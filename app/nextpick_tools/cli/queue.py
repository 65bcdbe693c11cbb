"""Commands that hand items out, and take them back."""

from typing import Annotated

from typer import Option

from nextpick_tools.cli import output
from nextpick_tools.cli.options import Annotator, AsJson, Ids, OptionalIds, PoolName
from nextpick_tools.cli.output import Failure, counted, listing, note, warn_of
from nextpick_tools.cli.service import Service

Holder = Annotated[str, Option("--annotator", "-a", help="Who holds the items.")]

_WHY_EMPTY = {
    "computing": "A ranking is being computed. Try again, or give --wait.",
    "all_leased": "Others hold all ranked items, or have to answer them.",
    "needs_job": "The ranking is used up. `nextpick jobs run` makes another.",
    "failed": "The last job failed. `nextpick jobs list` says why.",
    "exhausted": "The queue has nothing left to hand out to you.",
}


def next(
    client: Service,
    pool: PoolName,
    annotator: Annotator = None,
    limit: Annotated[int, Option("--limit", "-k", min=1, help="How many items.")] = 10,
    wait: Annotated[float, Option(min=0, help="Seconds to wait while a ranking is computed.")] = 0,
    as_json: AsJson = False,
) -> None:
    """Show the items most worth a label.

    With --annotator they are leased, and nobody else is given them.
    """
    found = client.next(pool, annotator, limit, wait=wait)
    warn_of(found.notices)
    if found.reason:
        note("The goal is reached." if found.goal_reached else _WHY_EMPTY.get(found.reason, found.reason))
        return
    listing(found.data, as_json, "rank id prediction item", item=output.preview)


def skip(
    client: Service,
    ids: Ids,
    pool: PoolName,
    annotator: Holder,
    why: Annotated[str | None, Option("--note", help="Why, for the lead.")] = None,
) -> None:
    """Give items back, and never be offered them again."""
    note(f"Skipped {counted(len(client.skip(pool, annotator, ids, note=why).skipped), 'item')}.")


def unskip(
    client: Service,
    pool: PoolName,
    ids: OptionalIds = None,
    annotator: Annotated[
        str | None,
        Option("--annotator", "-a", help="Only this annotator's skips. Default: everybody's."),
    ] = None,
    everything: Annotated[bool, Option("--all", help="Every skip in the pool.")] = False,
) -> None:
    """Take skips back, and bring retired items back."""
    if bool(ids) == everything or (everything and annotator):
        raise Failure("Give ids, or else --all with no --annotator.")
    if ids and annotator:
        note(f"Took back {counted(len(client.unskip(pool, annotator, ids).unskipped), 'skip')}.")
    else:
        done = client.clear_skips(pool, ids or None)
        note(f"Cleared the skips of {counted(done.cleared, 'item')}; {done.brought_back:,} had retired.")


def release(client: Service, ids: Ids, pool: PoolName, annotator: Holder) -> None:
    """Give items back for anyone to take."""
    note(f"Released {counted(len(client.release(pool, annotator, ids).released), 'item')}.")
