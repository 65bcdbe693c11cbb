"""A file without ids has its rows numbered. In a pool that has items, those numbers may be taken."""

from pathlib import Path

from nextpick.client import Client
from nextpick.formats.batch import FormatError
from nextpick.formats.read import read_file
from nextpick.schemas.pools import Pool
from nextpick_tools.cli.options import FileFlags
from nextpick_tools.cli.questions import confirm


def refuse_mixed_up_rows(client: Client, pool: Pool, source: Path, file: FileFlags) -> None:
    """The service compares what old and new have in common. Other vectors or columns look like an update."""
    if not pool.version or _has_ids(source, file):
        return
    if file.id_prefix and not any(client.items(pool.name, [f"{file.id_prefix}0"], with_data=False)):
        return
    first = next(read_file(source, file.file_format, file.read_options(number_rows=True)), None)
    if first is None:
        return
    fields = {name for data in first.data or () for name in data or ()}
    fields.update(first.table.cells.schema.names if first.table else ())
    known = next(client.items(pool.name), None)
    if known is not None and fields.isdisjoint(known.data or ()):
        confirm(
            "The file has no ids, and no column of the pool's items. Give it ids (--id-column), or keep its "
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
