"""Commands for the quality of labels: what to look at again, and how each annotator does."""

from functools import partial
from typing import Annotated

from typer import Argument, Option

from nextpick_tools.cli import output
from nextpick_tools.cli.label_files import label_in_cell
from nextpick_tools.cli.options import AsJson, Ids, ItemId, OwnOnly, PoolName, Wait
from nextpick_tools.cli.output import cell, counted, listing, note, warn
from nextpick_tools.cli.service import Service, follow_view


def review(
    client: Service,
    pool: PoolName,
    reason: Annotated[str | None, "Only disagreement, or only likely_mislabel."] = None,
    limit: Annotated[int, Option(min=1, help="Show at most this many.")] = 100,
    wait: Wait = 600,
    as_json: AsJson = False,
) -> None:
    """Show disagreements and likely mislabels."""
    queue = follow_view(
        "Looking for mislabels", partial(client.review, pool, reason=reason, limit=limit), wait
    )
    note(f"Disagreements: {queue.disagreements:,}. Likely mislabels: {queue.likely_mislabels:,}.")
    listing(
        queue.items,
        as_json,
        "id reason label suggestion votes item",
        votes=lambda item: ", ".join(f"{cell(vote.annotator)}: {cell(vote.label)}" for vote in item.votes),
        item=output.preview,
    )


def settle(
    client: Service,
    item: ItemId,
    label: Annotated[str, Argument(help="The right label, which may be the present one.")],
    pool: PoolName,
    reviewer: Annotated[str | None, "Who decided."] = None,
) -> None:
    """Decide an item that `nextpick review` shows."""
    client.settle(pool, {item: label_in_cell(client.pool(pool).task, item, label)}, reviewer)
    note(f"Settled {item!r}.")


def reopen(
    client: Service,
    ids: Ids,
    pool: PoolName,
    reviewer: Annotated[str | None, "Who takes the decisions back."] = None,
    own_only: OwnOnly = None,
) -> None:
    """Take decisions of `nextpick settle` back. The votes count again."""
    answer = client.settle(pool, dict.fromkeys(ids), reviewer, own_only=own_only)
    note(f"Reopened {counted(answer.recorded, 'item')}.")


def annotators(client: Service, pool: PoolName, as_json: AsJson = False) -> None:
    """Show each annotator's pace, agreement, error rate and commonest mistakes."""
    found = client.annotators(pool).data
    listing(
        found,
        as_json,
        "name labels last_day=labels_last_day median_seconds skipped leased agreement kappa error_rate",
        error_rate=lambda a: (
            (rate := a.error_rate) and f"{rate.value:.0%} ({rate.low:.0%} to {rate.high:.0%})"
        ),
    )
    for one in () if as_json else found:
        for mistake in one.confusions:
            ids = ", ".join(repr(example.id) for example in mistake.examples)
            times = counted(mistake.count, "time")
            note(f"{one.name!r} probably gave {mistake.said!r} for {mistake.meant!r} {times}, as on {ids}.")
    warn(*(f"{one.name!r} errs far more often than the others." for one in found if one.far_worse))
