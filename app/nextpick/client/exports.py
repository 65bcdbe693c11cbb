"""Taking labels, models and embeddings out. Nothing appears at a path before all of it has come."""

import shutil
import tempfile
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import IO, Any

import httpx
from pydantic import BaseModel, Field

from nextpick.client.connection import Query, as_conditions, is_stale, pool_path
from nextpick.client.errors import BadArgument
from nextpick.client.pools import PoolCalls

_EXPORT_SUFFIXES = {
    ".csv": "csv",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".parquet": "parquet",
    ".pq": "parquet",
    ".conll": "conll",
    ".spacy": "spacy",
}
_DATA_SETS = ("huggingface", "conll", "spacy", "coco", "yolo", "voc", "folders")
_SINGLE_FILES = {"conll": ".conll", "spacy": ".spacy", "coco": ".json"}
_PACKING_SECONDS = 300


class Export(BaseModel):
    stale: bool
    """The pool has changed since the predictions were made."""
    model: str | None = None
    """The version that made them, such as `model 3`."""
    warnings: list[str] = Field(default_factory=list)
    """What a trainer's format could not hold."""


class ExportCalls(PoolCalls):
    def export(
        self,
        pool: str,
        to: str | PathLike[str] | IO[bytes],
        format: str | None = None,
        *,
        predictions: bool = False,
        holdout: bool = True,
        machine_labels: bool = False,
        images: str | PathLike[str] | None = None,
        where: Mapping[str, Any] | None = None,
        wait: float = 600,
    ) -> Export:
        """Write the labels as csv, jsonl or parquet. A path is replaced only once all has come.

        `predictions` adds the unlabelled items, and waits up to `wait` seconds for the model.

        The formats huggingface, conll, spacy, coco, yolo, voc and folders fill a new folder, with the holdout
        as the test split. `images` is the folder that was uploaded, to copy the original images from.

        `where` has conditions as `items` takes them. A table then has every item that meets them.
        """
        query = as_conditions(where or {})
        query |= {"predictions": predictions, "holdout": holdout, "machine_labels": machine_labels}
        if isinstance(to, str | PathLike):
            to = Path(to)
            format = format or _format_of(to)
        if format in _DATA_SETS:
            if not isinstance(to, Path):
                raise BadArgument(f"{format} is written to a folder. Name one (--output).")
            warnings = self._export_data_set(pool, to, format, query, Path(images) if images else None, wait)
            return Export(stale=False, warnings=warnings)
        response = self._when_computed(pool_path(pool, "/export"), query | {"format": format}, wait)
        if isinstance(to, Path):
            self._save(response, to)
        else:
            self._receive(response, to)
        return Export(model=response.headers.get("x-predictions-model"), stale=is_stale(response))

    def export_model(self, pool: str, to: str | PathLike[str], *, model: int | None = None) -> Path:
        """Write a folder that `nextpick.load` opens, and whose `predict.py` needs no nextpick."""
        path, query = pool_path(pool, "/models/export"), {"model": model}
        response = self._send("GET", path, query=query, stream=True, patience=_PACKING_SECONDS)
        with self._downloaded(response) as whole, zipfile.ZipFile(whole) as archive:
            archive.extractall(to)
        return Path(to)

    def export_embeddings(self, pool: str, to: str | PathLike[str]) -> None:
        """Write a Parquet file of `id` and `embedding`. It is replaced only once all has come."""
        path = pool_path(pool, "/embeddings")
        self._save(self._send("GET", path, stream=True, patience=_PACKING_SECONDS), Path(to))

    def _export_data_set(
        self, pool: str, to: Path, format: str, query: Query, images: Path | None, wait: float
    ) -> list[str]:
        """Gives warnings. `to` is a folder, or for some formats the file of the training split."""
        from nextpick.formats.writers.examples import DataSet
        from nextpick.formats.writers.write import check_fit, examples_in, write_data_set

        before = self.pool(pool)
        check_fit(format, before.task, before.box_unit, predictions=query["predictions"])
        single = to.suffix.lower() == _SINGLE_FILES.get(format)
        # What an earlier export left would mix with this one, under labels that have been corrected since.
        if not single and to.exists() and (to.is_file() or any(to.iterdir())):
            raise BadArgument(f"{to} is in the way. Name a new or empty folder.")
        if images is not None and not images.is_dir():
            raise BadArgument(f"{images} is no folder.")
        (parent := to.absolute().parent).mkdir(parents=True, exist_ok=True)
        response = self._when_computed(pool_path(pool, "/export"), {**query, "format": "jsonl"}, wait)
        with self._downloaded(response) as export, tempfile.TemporaryDirectory(dir=parent) as scratch:
            # A label that came during the download may have brought a class.
            classes = self.pool(pool).classes
            data_set = DataSet(before.task, classes, before.box_unit, examples_in(export), images)
            (folder := Path(scratch, "set")).mkdir()
            warnings = write_data_set(format, data_set, folder)
            if single:
                for file in list(folder.rglob(f"*{_SINGLE_FILES[format]}")):
                    file.replace(to if file.stem.endswith("train") else to.with_stem(f"{to.stem}-test"))
            else:
                to.mkdir(exist_ok=True)
                for file in list(folder.iterdir()):
                    file.rename(to / file.name)
        return warnings

    def _save(self, response: httpx.Response, to: Path) -> None:
        with self._downloaded(response) as whole, to.open("wb") as file:
            shutil.copyfileobj(whole, file)

    @contextmanager
    def _downloaded(self, response: httpx.Response) -> Iterator[IO[bytes]]:
        with tempfile.TemporaryFile() as whole:
            self._receive(response, whole)
            whole.seek(0)
            yield whole


def _format_of(path: Path) -> str:
    if path.suffix.lower() not in _EXPORT_SUFFIXES:
        formats = ", ".join(("csv", "jsonl", "parquet", *_DATA_SETS))
        raise BadArgument(f"The name {path.name!r} does not tell the format: {formats}.")
    return _EXPORT_SUFFIXES[path.suffix.lower()]
