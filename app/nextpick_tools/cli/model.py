"""Commands that train a pool's model, predict with it and export it."""

import csv
import json
import sys
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from nextpick.formats.formulas import guarded
from nextpick_tools.cli import output
from nextpick_tools.cli.options import AsJson, FileFlags, PoolName, Url, grouped
from nextpick_tools.cli.output import Failure, counted, note, progress_bar
from nextpick_tools.cli.service import connect, follow

if TYPE_CHECKING:
    from nextpick.formats.batch import Batch
    from nextpick.schemas.columns import ColumnUse
    from nextpick.schemas.models import Model

app = typer.Typer(help="Train a model on the labels, use it and take it away.", no_args_is_help=True)

Version = Annotated[int | None, typer.Option("--model", min=1, help="Its version. Default: the live one.")]
NamedVersion = Annotated[int, typer.Argument(metavar="VERSION", min=1)]


@app.command()
def train(
    pool: PoolName,
    tune: Annotated[bool, typer.Option("--tune", help="Also try fine-tuning the text encoder.")] = False,
    as_json: AsJson = False,
    url: Url = None,
) -> None:
    """Train the pool's next model. It goes live unless it is clearly worse than the live one."""
    with connect(url) as client:
        diagnostics = follow(client, client.start_training(pool, tune=tune)).diagnostics
        version = diagnostics["model"]
        found = [model for model in client.models(pool) if model.version == version]
    if as_json:
        output.json_lines(found)
    for model in found:
        note(f"Trained model {model.version} on {counted(model.labels, 'label')}. {_quality(model)}")
        if tuning := diagnostics.get("tuning"):
            note(tuning)
        note(f"It is not live. {model.waiting}" if model.waiting else "It is live.")


def _quality(model: "Model") -> str:
    from nextpick.schemas.reports import METRIC_NAMES, score_text

    if model.accuracy is None:
        return "There are too few to measure it."
    figure = (
        f"Its {METRIC_NAMES.get(model.metric, model.metric)} is {score_text(model.metric, model.accuracy)}"
    )
    if model.accuracy_interval:
        figure += " ({} to {})".format(*(score_text(model.metric, end) for end in model.accuracy_interval))
    if model.root_mean_squared_error is not None:
        figure += f", and its root mean squared error {model.root_mean_squared_error:.4g},"
    if model.measured_by == "holdout":
        return f"{figure} on the holdout."
    return f"{figure} by cross-validation, which is pessimistic where a strategy picked the hard items."


@app.command("list")
def list_models(pool: PoolName, as_json: AsJson = False, url: Url = None) -> None:
    """Compare the pool's models, newest first."""
    with connect(url) as client:
        found = list(client.models(pool))
    output.listing(
        found,
        as_json,
        "version labels accuracy error measured_by method stale created holdout state",
        lambda m: (
            *(m.version, m.labels, m.accuracy, m.root_mean_squared_error, m.measured_by),
            *(f"{m.method}, tuned" if m.tuned else m.method, m.stale, m.created_at),
            *(m.holdout_labels, _state(m)),
        ),
    )
    if found and found[0].waiting:
        note(f"Model {found[0].version} is not live. {found[0].waiting}")


def _state(model: "Model") -> str | None:
    return "promoted" if model.promoted else "live" if model.live else "waiting" if model.waiting else None


@app.command()
def promote(version: NamedVersion, pool: PoolName, url: Url = None) -> None:
    """Make a version live: a waiting one, or an earlier one to roll back."""
    with connect(url) as client:
        client.promote_model(pool, version)
    note(f"Model {version} is live, and stays until `nextpick model release`.")


@app.command()
def release(pool: PoolName, url: Url = None) -> None:
    """Let new versions take over from a promoted one again."""
    with connect(url) as client:
        if (live := next((one for one in client.models(pool) if one.live), None)) is None:
            raise Failure("The pool has no live model.")
        live = client.release_model(pool, live.version)
    note(f"Model {live.version} is live. The next one takes over unless it is clearly worse.")


@app.command()
def delete(version: NamedVersion, pool: PoolName, url: Url = None) -> None:
    """Delete a version that is not live."""
    with connect(url) as client:
        client.delete_model(pool, version)
    note(f"Deleted model {version}.")


@app.command()
@grouped
def predict(
    source: Annotated[
        Path | None, typer.Argument(metavar="[FILE]", help="Items as for `nextpick upload`.")
    ] = None,
    *,
    pool: PoolName,
    text: Annotated[list[str] | None, typer.Option(help="A text in place of a file; repeatable.")] = None,
    model: Version = None,
    max_error: Annotated[
        float | None, typer.Option(help="The error rate to keep, such as 0.05. Unsure items get no label.")
    ] = None,
    collect: Annotated[bool, typer.Option("--collect", help="Add the unsure items to the pool.")] = False,
    file: FileFlags,
    as_json: AsJson = False,
    url: Url = None,
) -> None:
    """Print the model's label for each item, as CSV."""
    if (source is None) == (not text):
        raise Failure("Give a file, or --text.")
    with connect(url) as client, progress_bar() as update:
        update("Predicting", 0, None)
        columns: set[str] = set()
        items = (text or []) if source is None else _items(source, file, client.columns(pool), columns)
        found = client.predict(pool, items, model=model, max_error=max_error, collect=collect)
        if columns:
            for used in islice((one for one in client.models(pool) if one.version == found.model), 1):
                _warn_of_lacking(used, columns)
    output.warn(found.warnings)
    if max_error is not None:
        unsure = counted(sum(item.label is None for item in found.data), "item")
        note(f"The model abstained on {unsure}." + collect * f" {found.collected:,} joined the pool.")
    if as_json:
        output.json_lines(found.data)
        return
    shown = output.printable if sys.stdout.isatty() else str
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(["id", "label", "confidence", "model"])
    for item in found.data:
        is_class = isinstance(item.label, str)
        label = guarded(shown(item.label)) if is_class else shown(json.dumps(item.label, ensure_ascii=False))
        label = "" if item.label is None else label
        confidence = None if item.confidence is None else f"{item.confidence:.4f}"
        writer.writerow([guarded(shown(item.id)), label, confidence, found.model])


def _warn_of_lacking(model: "Model", columns: set[str]) -> None:
    from nextpick.formats.layout import folded

    if lacking := [repr(name) for name in model.columns or () if folded(name) not in map(folded, columns)]:
        output.warn([f"The model goes by columns that the file lacks, taken as empty: {', '.join(lacking)}."])


def _items(
    source: Path, file: FileFlags, known: "list[ColumnUse]", columns: set[str]
) -> Iterator[dict[str, Any]]:
    """`known` are the pool's columns, and `columns` gathers the file's."""
    from nextpick.client.local_images import with_images
    from nextpick.formats.for_pool import read_for_pool

    for batch in with_images(read_for_pool(source, file.file_format, file.read_options(), known), source):
        items = _batch_items(batch)
        if "embedding" not in batch.columns:
            columns.update(batch.headings, filter(None, batch.headings.values()))
        yield from items


def _batch_items(batch: "Batch") -> list[dict[str, Any]]:
    from nextpick.formats.arrow_values import json_values

    blank = [None] * len(batch.ids)
    beside = (batch.metadata if batch.headings else None) or blank
    data = [(cells or {}) | (own or {}) for cells, own in zip(beside, batch.data or blank, strict=True)]
    if batch.table is not None:
        for name, cells in zip(batch.table.cells.schema.names, batch.table.cells.columns, strict=True):
            values = json_values(cells, name)
            for position, row in enumerate(data):
                row.setdefault(name, values.get(position))
    items: list[dict[str, Any]] = [
        {"id": item, "data": row} for item, row in zip(batch.ids, data, strict=True)
    ]
    if (vectors := batch.columns.get("embedding")) is not None:
        for position, vector in zip(vectors.at.tolist(), vectors.values, strict=True):
            items[position] = {"id": batch.ids[position], "embedding": vector}
    return items


@app.command()
def export(
    pool: PoolName,
    to: Annotated[Path, typer.Option("--output", "-o", metavar="FOLDER", help="Made if need be.")],
    model: Version = None,
    url: Url = None,
) -> None:
    """Write a folder that predicts with no service."""
    with connect(url) as client:
        client.export_model(pool, to, model=model)
    note(f"Wrote {to}. In Python: nextpick.load({str(to)!r}).predict(inputs)")


@app.command()
def embeddings(
    pool: PoolName,
    to: Annotated[Path, typer.Option("--output", "-o", help="A name that ends in .parquet.")],
    url: Url = None,
) -> None:
    """Write the items' ids and embeddings, for a model of your own."""
    if to.suffix.lower() not in (".parquet", ".pq"):
        raise Failure("Embeddings are written as Parquet. Give a name that ends in .parquet.")
    with connect(url) as client, progress_bar() as update:
        update("Exporting", 0, None)
        client.export_embeddings(pool, to)
    note(f"Wrote {to}.")
