"""Commands that look through a pool's items, and export them."""

import sys
from dataclasses import asdict, dataclass
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from nextpick_tools.cli import output
from nextpick_tools.cli.options import AsJson, Ids, ItemId, Limit, OptionalIds, PoolName
from nextpick_tools.cli.output import Failure, counted, listing, note, progress_bar, warn
from nextpick_tools.cli.service import Service, follow

if TYPE_CHECKING:
    from nextpick.schemas.items import Item


@dataclass(frozen=True)
class Conditions:
    q: Annotated[str | None, Option("--search", "-q", help="Only items with all of these words.")] = None
    label: Annotated[str | None, "Only items labelled with this class."] = None
    annotator: Annotated[str | None, "Only items that they labelled, or skipped."] = None
    state: Annotated[str | None, "unlabelled, labelled, machine, skipped or disputed."] = None
    group: Annotated[int | None, "Only this one of `nextpick groups list`."] = None
    prediction: Annotated[str | None, "Only items that the model gives this class."] = None
    min_confidence: Annotated[float | None, "Of the model, from 0 to 1."] = None
    max_confidence: Annotated[float | None, "Of the model, from 0 to 1."] = None
    filter: Annotated[str | None, Option(metavar="JSON", help="""On metadata: '{"lang": "en"}'.""")] = None
    job: Annotated[str | None, "Only this job's results, such as a search's finds."] = None

    def given(self) -> dict[str, Any]:
        return {name: value for name, value in asdict(self).items() if value is not None}


def items(
    client: Service,
    pool: PoolName,
    ids: OptionalIds = None,
    *,
    where: Conditions,
    limit: Limit = None,
    as_json: AsJson = False,
) -> None:
    """Show a pool's items, the ones named, or those that meet the conditions."""
    found = islice(client.items(pool, ids or None, **where.given()), limit)
    columns = "id notes item" if where.state == "skipped" else "id label item"
    listing(found, as_json, columns, label=_label, notes=_skip_notes, item=output.preview)


def _label(item: "Item") -> Any:
    return item.machine_label if item.label is None else item.label


def _skip_notes(item: "Item") -> str | None:
    return "; ".join(skip.note for skip in item.skips if skip.note) or None


def item(client: Service, id: ItemId, pool: PoolName, as_json: AsJson = False) -> None:
    """Show one item with its votes, suggestions, skips and history."""
    found = client.item(pool, id)
    if as_json:
        output.json_lines([found])
        return
    output.table(
        [
            ("item", found.id, output.preview(found)),
            ("state", found.state, _label(found)),
            *(("decision" if one.decision else "vote", one.annotator, one.label) for one in found.votes),
            *(("suggestion", one.source, one.label) for one in found.suggestions),
            *(("skip", one.annotator, one.note) for one in found.skips),
            *(("earlier", one.annotator, one.label) for one in found.history if not one.current),
        ]
    )


def offer(
    client: Service,
    ids: Ids,
    pool: PoolName,
    relabel: Annotated[bool, "Withdraw the labels that they have."] = False,
) -> None:
    """Put items at the front of the queue, and forget who skipped them."""
    done = client.offer(pool, ids, relabel=relabel)
    note(f"Offered {counted(done.offered, 'item')}, and withdrew the labels of {done.withdrawn:,}.")


def answers(
    client: Service,
    pool: PoolName,
    annotator: Annotated[str, Option("--annotator", "-a", help="Your name.")],
    limit: Limit = None,
    as_json: AsJson = False,
) -> None:
    """Show an annotator's own labels, the newest first."""
    found = islice(client.answers(pool, annotator), limit)
    listing(found, as_json, "time=labelled_at id label item", item=output.preview)


def similar(
    client: Service,
    pool: PoolName,
    ids: OptionalIds = None,
    text: Annotated[list[str] | None, "An example in your own words; repeatable."] = None,
    limit: Annotated[int, Option("--limit", "-k", min=1, help="How many items.")] = 20,
    offer: Annotated[bool, "Put them at the front of the queue."] = False,
    as_json: AsJson = False,
) -> None:
    """Find unlabelled items like these, as for a rare class."""
    if not ids and not text:
        raise Failure("Give ids of examples, or --text.")
    job = follow(client, client.start_similar(pool, ids or (), limit, offer=offer, texts=text or ()))
    output.picks(client.results(job), as_json)


def export(
    client: Service,
    pool: PoolName,
    to: Annotated[Path | None, Option("--output", "-o", help="Default: standard output.")] = None,
    format: Annotated[
        str | None,
        "csv, jsonl, parquet; or for a trainer: huggingface, conll, spacy, coco, yolo, voc, "
        "folders. Default: by the name, or csv.",
    ] = None,
    predictions: Annotated[bool, "Add the unlabelled items, with a prediction."] = False,
    holdout: Annotated[bool, "Leave the holdout out, or keep it: as the test split, for a trainer."] = True,
    machine_labels: Annotated[bool, "Add those of a finished pool, and a column source."] = False,
    images: Annotated[Path | None, "The folder that was uploaded, to copy the original images from."] = None,
    *,
    where: Conditions,
) -> None:
    """Write the labels to a file, with who gave each and why.

    With conditions, such as --state or --job, it has the items that meet them, labelled or not.
    """
    if to is None and format == "parquet" and sys.stdout.isatty():
        raise Failure("Parquet is not for a terminal. Name a file with --output.")
    with progress_bar(None if to is None else "Exporting"):
        done = client.export(
            pool,
            to or sys.stdout.buffer,
            format,
            predictions=predictions,
            holdout=holdout,
            machine_labels=machine_labels,
            images=images,
            where=where.given(),
        )
    warn(*done.warnings)
    if done.model:
        note(f"Predicted by: {done.model}.")
    if done.stale:
        warn("The pool has changed since the predictions were made.")
    if to is not None:
        note(f"Wrote {to}.")
