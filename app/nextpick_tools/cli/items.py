"""Commands for looking through a pool's items."""

from dataclasses import asdict, dataclass
from itertools import islice
from typing import Annotated, Any

from typer import Argument, Option

from nextpick_tools.cli import output
from nextpick_tools.cli.options import AsJson, Limit, PoolName, Url, grouped
from nextpick_tools.cli.output import counted, note
from nextpick_tools.cli.service import connect


@dataclass(frozen=True)
class Conditions:
    q: Annotated[str | None, Option("--search", "-q", help="Only items with all of these words.")] = None
    label: Annotated[str | None, Option(help="Only items labelled with this class.")] = None
    annotator: Annotated[str | None, Option(help="Only items that they labelled, or skipped.")] = None
    state: Annotated[str | None, Option(help="unlabelled, labelled, machine, skipped or disputed.")] = None
    group: Annotated[int | None, Option(help="Only this one of `nextpick groups list`.")] = None
    prediction: Annotated[str | None, Option(help="Only items that the model gives this class.")] = None
    min_confidence: Annotated[float | None, Option(help="Of the model, from 0 to 1.")] = None
    max_confidence: Annotated[float | None, Option(help="Of the model, from 0 to 1.")] = None
    filter: Annotated[str | None, Option(metavar="JSON", help="""On metadata: '{"lang": "en"}'.""")] = None
    job: Annotated[str | None, Option(help="Only this job's results, such as a search's finds.")] = None

    def given(self) -> dict[str, Any]:
        return {name: value for name, value in asdict(self).items() if value is not None}


@grouped
def items(
    pool: PoolName,
    ids: Annotated[list[str] | None, Argument(metavar="[ID]...")] = None,
    *,
    where: Conditions,
    limit: Limit = None,
    as_json: AsJson = False,
    url: Url = None,
) -> None:
    """Show a pool's items, the ones named, or those that meet the conditions."""
    with connect(url) as client:
        found = islice(client.items(pool, ids or None, **where.given()), limit)
        if where.state == "skipped":
            output.listing(
                found,
                as_json,
                "id notes item",
                lambda i: (
                    i.id,
                    "; ".join(s.note for s in i.skips if s.note) or None,
                    output.preview(i.data),
                ),
            )
        else:
            output.listing(
                found,
                as_json,
                "id label item",
                lambda i: (i.id, i.machine_label if i.label is None else i.label, output.preview(i.data)),
            )


def item(
    id: Annotated[str, Argument(metavar="ID")], pool: PoolName, as_json: AsJson = False, url: Url = None
) -> None:
    """Show one item with its votes, suggestions, skips and history."""
    with connect(url) as client:
        found = client.item(pool, id)
    if as_json:
        output.json_lines([found])
        return
    label = found.machine_label if found.label is None else found.label
    output.table(
        [
            ("item", found.id, output.preview(found.data)),
            ("state", found.state, label),
            *(("decision" if one.decision else "vote", one.annotator, one.label) for one in found.votes),
            *(("suggestion", one.source, one.label) for one in found.suggestions),
            *(("skip", one.annotator, one.note) for one in found.skips),
            *(("earlier", one.annotator, one.label) for one in found.history if not one.current),
        ]
    )


def offer(
    ids: Annotated[list[str], Argument(metavar="ID...")],
    pool: PoolName,
    relabel: Annotated[bool, Option("--relabel", help="Withdraw the labels that they have.")] = False,
    url: Url = None,
) -> None:
    """Put items at the front of the queue, and forget who skipped them."""
    with connect(url) as client:
        done = client.offer(pool, ids, relabel=relabel)
    note(f"Offered {counted(done.offered, 'item')}, and withdrew the labels of {done.withdrawn:,}.")


def answers(
    pool: PoolName,
    annotator: Annotated[str, Option("--annotator", "-a", help="Your name.")],
    limit: Limit = None,
    as_json: AsJson = False,
    url: Url = None,
) -> None:
    """Show an annotator's own labels, the newest first."""
    with connect(url) as client:
        output.listing(
            islice(client.answers(pool, annotator), limit),
            as_json,
            "time id label item",
            lambda one: (one.labelled_at, one.id, one.label, output.preview(one.data)),
        )
