"""A file without ids has its rows numbered. In a pool that has items, those numbers may be taken."""

from pathlib import Path

from nextpick.client import Client
from nextpick.formats.batch import FormatError
from nextpick.formats.read import read_file
from nextpick.schemas.pools import Pool
from nextpick_tools.cli.options import FileFlags
from nextpick_tools.cli.output import Failure, warn


def refuse_mixed_up_rows(client: Client, pool: Pool, source: Path, file: FileFlags) -> None:
    """Another file's rows must not take the place, and with it the labels, of the pool's items."""
    if not pool.version or _has_ids(source, file):
        return
    if file.id_prefix and not any(client.items(pool.name, [f"{file.id_prefix}0"], with_data=False)):
        return
    texts = {
        item: data["text"]
        for batch in read_file(source, file.file_format, file.read_options(number_rows=True))
        for item, data in zip(batch.ids, batch.data or (), strict=False)
        if data and "text" in data
    }
    advice = (
        "Give the file ids (--id-column), keep its rows apart (--id-prefix), "
        "or add --number-rows if they are the same items."
    )
    if not texts and pool.counts.labelled:
        raise Failure(f"The file has no ids, so its rows would take over the labels in {pool.name}. {advice}")
    if not texts:
        warn([f"The file has no ids, so its rows take the place of the items 0, 1, ... in {pool.name}."])
        return
    for item in client.items(pool.name):
        if item.id in texts and (item.data or {}).get("text", texts[item.id]) != texts[item.id]:
            raise Failure(
                f"The file has no ids, and item {item.id} in {pool.name} has another text. {advice}"
            )


def _has_ids(source: Path, file: FileFlags) -> bool:
    try:
        next(read_file(source, file.file_format, file.read_options()), None)
    except FormatError as error:
        if error.field in ("id", "ids"):
            return False
        raise
    return True
