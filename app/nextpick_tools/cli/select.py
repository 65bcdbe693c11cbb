"""`nextpick select`: picks from one file, with no server."""

from typing import Annotated

from typer import Option

from nextpick_tools.cli import output
from nextpick_tools.cli.operate import Device
from nextpick_tools.cli.options import (
    AsJson,
    ClassNames,
    FileFlags,
    Filter,
    Params,
    Source,
    Task,
    json_value,
    names,
    pairs,
)
from nextpick_tools.cli.output import warn
from nextpick_tools.cli.signals import cleaning_up_on_signals


def select(
    source: Source,
    batch_size: Annotated[
        int, Option("--batch-size", "-k", min=1, max=10_000, help="How many items to pick.")
    ],
    *,
    strategy: Annotated[str, "See `nextpick strategies`."] = "auto",
    params: Params = None,
    seed: Annotated[int, Option(min=0, help="The same seed gives the same picks.")] = 0,
    task: Task = None,
    classes: ClassNames = None,
    filter: Filter = None,
    model: Annotated[
        str | None, "Embeds text or images: a Hugging Face name or a folder. Default: MiniLM or DINOv2."
    ] = None,
    device: Device = "auto",
    file: FileFlags,
    as_json: AsJson = False,
) -> None:
    """Pick the items most worth a label from one file.

    Needs no service and keeps nothing. Prints CSV: rank,id,score. Rows with a label count as labelled.
    """
    from nextpick.formats.for_pool import read_for_pool
    from nextpick_tools.cli.one_off import pick, requests

    file_format, parameters = file.file_format, pairs(params, "--param")
    task = task or ("detection" if file_format == "coco" else "classification")
    job = {"strategy": strategy, "params": parameters, "batch_size": batch_size, "seed": seed}
    pool, request = requests(task, names(classes), filter=json_value(filter, "--filter"), **job)
    batches = read_for_pool(source, file_format, file.read_options(allow_extra=True), ())
    with cleaning_up_on_signals(), output.progress_bar("Reading") as update:
        results = pick(batches, source, pool, request, model, device, update)
    if len(results) < batch_size and (parameters or {}).get("budget") is None:
        warn(f"Only {output.counted(len(results), 'item')} could be picked.")
    output.picks(results, as_json)
