"""A file without ids has its rows numbered. In a pool that has items, those numbers may be taken."""

from pathlib import Path

from nextpick.client import Client
from nextpick.formats.batch import FormatError
from nextpick.formats.read import read_file
from nextpick.schemas.pools import Pool
from nextpick_tools.cli.options import FileFlags
from nextpick_tools.cli.questions import confirm


def refuse_mixed_up_rows(client: Client, pool: Pool, source: Path, file: FileFlags) -> None:
    """The service notices other texts, images and columns. Other vectors look like a new model's."""
    if not pool.version or _has_ids(source, file):
        return
    if file.id_prefix and not any(client.items(pool.name, [f"{file.id_prefix}0"], with_data=False)):
        return
    first = next(read_file(source, file.file_format, file.read_options(number_rows=True)), None)
    if first is not None and first.data is None and first.table is None:
        confirm(
            "The file has no ids, and nothing to tell its rows by. Give it ids (--id-column), or keep its "
            f"rows apart (--id-prefix). Take them for the items 0, 1, ... of {pool.name}?",
            "--number-rows",
        )


def _has_ids(source: Path, file: FileFlags) -> bool:
    try:
        next(read_file(source, file.file_format, file.read_options()), None)
    except FormatError as error:
        if error.field in ("id", "ids"):
            return False
        raise
    return True
