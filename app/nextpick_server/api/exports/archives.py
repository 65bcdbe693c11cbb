"""A data set for a trainer, as a ZIP file."""

import tempfile
import zipfile
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import TypeVar

from nextpick.formats.writers.examples import DataSet
from nextpick.formats.writers.write import check_fit, examples_in, write_data_set
from nextpick_server.api.exports import service
from nextpick_server.api.exports.columns import Plan
from nextpick_server.api.exports.writers import write_jsonl
from nextpick_server.core.db import Database
from nextpick_server.core.settings import MIB
from nextpick_server.store import pools as pool_store
from nextpick_server.web.downloads import blocks

T = TypeVar("T")

MEDIA_TYPE = "application/zip"
MEMORY_BYTES = 256 * MIB


def build(db: Database, plan: Plan, checkpoint: Callable[[], None]) -> Iterator[bytes]:
    """The whole file is made before this returns, so that a refusal comes in time."""

    def checked(steps: Iterable[T]) -> Iterator[T]:
        for step in steps:
            checkpoint()
            yield step

    pool, query = plan.pool, plan.query
    format, task, unit = query.format, pool.settings.task, pool.settings.box_unit
    check_fit(format, task, unit, predictions=query.predictions)
    with tempfile.TemporaryFile() as export, tempfile.TemporaryDirectory() as name:
        export.writelines(write_jsonl(checked(service.pages(db, plan)), task, plan.further))
        with db.read() as conn:
            classes = pool_store.get(conn, pool.id).classes
        folder, examples = Path(name), examples_in(export)
        if warnings := write_data_set(
            format, DataSet(task, classes, unit, lambda: checked(examples())), folder
        ):
            (folder / "WARNINGS").write_text("\n".join(warnings))
        packed = tempfile.TemporaryFile()  # noqa: SIM115
        with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            for path in checked(sorted(folder.rglob("*"))):
                archive.write(path, path.relative_to(folder))
    return blocks(packed)
