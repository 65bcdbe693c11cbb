"""Commands that train a pool's model, predict with it and export it."""

import json
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from nextpick_tools.cli import output
from nextpick_tools.cli.commands import Commands
from nextpick_tools.cli.options import AsJson, FileFlags, PoolName
from nextpick_tools.cli.output import Failure, counted, listing, note, progress_bar, warn
from nextpick_tools.cli.service import Service, follow

if TYPE_CHECKING:
    from nextpick.formats.batch import Batch
    from nextpick.schemas.columns import ColumnUse
    from nextpick.schemas.models import Model, Prediction

app = Commands("Train a model on the labels, use it and take it away.")

Version = Annotated[int | None, Option("--model", min=1, help="Its version. Default: the live one.")]
NamedVersion = Annotated[int, Argument(metavar="VERSION", min=1)]


@app.command()
def train(
    client: Service,
    pool: PoolName,
    tune: Annotated[bool, "Also try fine-tuning the text encoder."] = False,
    as_json: AsJson = False,
) -> None:
    """Train the pool's next model. It goes live unless it is clearly worse than the live one."""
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
    from nextpick.schemas.reports import METRIC_NAMES, Estimate, score_text

    if model.accuracy is None:
        return "There are too few to measure it."
    score = score_text(model.metric, model.accuracy)
    if ends := model.accuracy_interval:
        score = Estimate(value=model.accuracy, low=ends[0], high=ends[1]).text(model.metric)
    figure = f"Its {METRIC_NAMES.get(model.metric, model.metric)} is {score}"
    if model.root_mean_squared_error is not None:
        figure += f", and its root mean squared error {model.root_mean_squared_error:.4g},"
    if model.measured_by == "holdout":
        return f"{figure} on the holdout."
    return f"{figure} by cross-validation, which is pessimistic where a strategy picked the hard items."


@app.command("list")
def list_models(client: Service, pool: PoolName, as_json: AsJson = False) -> None:
    """Compare the pool's models, newest first."""
    found = list(client.models(pool))
    listing(
        found,
        as_json,
        "version labels accuracy error=root_mean_squared_error measured_by method stale created=created_at "
        "holdout=holdout_labels state",
        method=lambda model: f"{model.method}, tuned" if model.tuned else model.method,
        state=_state,
    )
    if found and found[0].waiting:
        note(f"Model {found[0].version} is not live. {found[0].waiting}")


def _state(model: "Model") -> str | None:
    return "promoted" if model.promoted else "live" if model.live else "waiting" if model.waiting else None


@app.command()
def promote(client: Service, version: NamedVersion, pool: PoolName) -> None:
    """Make a version live: a waiting one, or an earlier one to roll back."""
    client.promote_model(pool, version)
    note(f"Model {version} is live, and stays until `nextpick model release`.")


@app.command()
def release(client: Service, pool: PoolName) -> None:
    """Let new versions take over from a promoted one again."""
    if (live := next((one for one in client.models(pool) if one.live), None)) is None:
        raise Failure("The pool has no live model.")
    live = client.release_model(pool, live.version)
    note(f"Model {live.version} is live. The next one takes over unless it is clearly worse.")


@app.command()
def delete(client: Service, version: NamedVersion, pool: PoolName) -> None:
    """Delete a version that is not live."""
    client.delete_model(pool, version)
    note(f"Deleted model {version}.")


@app.command()
def predict(
    client: Service,
    source: Annotated[Path | None, Argument(metavar="[FILE]", help="Items as for `nextpick upload`.")] = None,
    *,
    pool: PoolName,
    text: Annotated[list[str] | None, "A text in place of a file; repeatable."] = None,
    model: Version = None,
    max_error: Annotated[
        float | None, "The error rate to keep, such as 0.05. Unsure items get no label."
    ] = None,
    collect: Annotated[bool, "With --max-error, add the unsure items to the pool."] = False,
    file: FileFlags,
    as_json: AsJson = False,
) -> None:
    """Print the model's label for each item, as CSV."""
    if (source is None) == (not text):
        raise Failure("Give a file, or --text.")
    with progress_bar("Predicting"):
        columns: set[str] = set()
        items = (text or []) if source is None else _items(source, file, client.columns(pool), columns)
        found = client.predict(pool, items, model=model, max_error=max_error, collect=collect)
        if columns:
            for used in islice((one for one in client.models(pool) if one.version == found.model), 1):
                _warn_of_lacking(used, columns)
    warn(*found.warnings)
    if max_error is not None:
        unsure = counted(sum(item.label is None for item in found.data), "item")
        note(f"The model abstained on {unsure}." + collect * f" {found.collected:,} joined the pool.")
    if as_json:
        output.json_lines(found.data)
    else:
        output.csv_lines("id label confidence model", ((*_cells(one), found.model) for one in found.data))


def _cells(prediction: "Prediction") -> tuple[str, str | None, str | None]:
    label, confidence = prediction.label, prediction.confidence
    if isinstance(label, str | list):
        label = output.csv_text(label if isinstance(label, str) else json.dumps(label, ensure_ascii=False))
    return output.csv_text(prediction.id), label, None if confidence is None else f"{confidence:.4f}"


def _warn_of_lacking(model: "Model", columns: set[str]) -> None:
    from nextpick.formats.layout import folded

    if lacking := [repr(name) for name in model.columns or () if folded(name) not in map(folded, columns)]:
        warn(f"The model goes by columns that the file lacks, taken as empty: {', '.join(lacking)}.")


def _items(
    source: Path, file: FileFlags, known: "list[ColumnUse]", columns: set[str]
) -> Iterator[dict[str, Any]]:
    """`known` are the pool's columns, and `columns` gathers the file's."""
    from nextpick.client.local_images import with_images
    from nextpick.formats.for_pool import read_for_pool

    for batch in with_images(read_for_pool(source, file.file_format, file.read_options(), known), source):
        if "embedding" not in batch.columns:
            columns.update(batch.headings, filter(None, batch.headings.values()))
        yield from _batch_items(batch)


def _batch_items(batch: "Batch") -> list[dict[str, Any]]:
    from nextpick.formats.arrow_values import json_values

    data = [(cells if batch.headings else {}) | own for _, _, own, cells in batch.records()]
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
    client: Service,
    pool: PoolName,
    to: Annotated[Path, Option("--output", "-o", metavar="FOLDER", help="Made if need be.")],
    model: Version = None,
) -> None:
    """Write a folder that predicts with no service."""
    client.export_model(pool, to, model=model)
    note(f"Wrote {to}. In Python: nextpick.load({str(to)!r}).predict(inputs)")


@app.command()
def embeddings(
    client: Service,
    pool: PoolName,
    to: Annotated[Path, Option("--output", "-o", help="A name that ends in .parquet.")],
) -> None:
    """Write the items' ids and embeddings, for a model of your own."""
    if to.suffix.lower() not in (".parquet", ".pq"):
        raise Failure("Embeddings are written as Parquet. Give a name that ends in .parquet.")
    with progress_bar("Exporting"):
        client.export_embeddings(pool, to)
    note(f"Wrote {to}.")
