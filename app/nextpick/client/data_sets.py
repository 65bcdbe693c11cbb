"""Writes a pool's labels as a data set for a trainer. Nothing appears before all of it is there."""

import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import IO

from nextpick.client.errors import BadArgument
from nextpick.formats.writers.examples import DataSet
from nextpick.formats.writers.write import check_fit, examples_in, write_data_set
from nextpick.schemas.pools import Pool

_SINGLE_FILES = {"conll": ".conll", "spacy": ".spacy", "coco": ".json"}


def export_data_set(
    pool: Callable[[], Pool],
    download: Callable[[IO[bytes]], object],
    format: str,
    to: Path,
    images: Path | None,
    *,
    predictions: bool,
) -> list[str]:
    """Gives warnings. `to` is a folder, or for some formats the file of the training split."""
    before = pool()
    check_fit(format, before.task, before.box_unit, predictions=predictions)
    single = to.suffix.lower() == _SINGLE_FILES.get(format)
    # What an earlier export left would mix with this one, under labels that have been corrected since.
    if not single and to.exists() and (to.is_file() or any(to.iterdir())):
        raise BadArgument(f"{to} is in the way. Name a new or empty folder.")
    if images is not None and not images.is_dir():
        raise BadArgument(f"{images} is no folder.")
    to.absolute().parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryFile() as export, tempfile.TemporaryDirectory(dir=to.absolute().parent) as scratch:
        download(export)
        # A label that came during the download may have brought a class.
        data_set = DataSet(before.task, pool().classes, before.box_unit, examples_in(export), images)
        (folder := Path(scratch, "set")).mkdir()
        warnings = write_data_set(format, data_set, folder)
        if single:
            for path in list(folder.rglob(f"*{_SINGLE_FILES[format]}")):
                path.replace(to if path.stem.endswith("train") else to.with_stem(f"{to.stem}-test"))
        else:
            to.mkdir(exist_ok=True)
            for path in list(folder.iterdir()):
                path.rename(to / path.name)
    return warnings
