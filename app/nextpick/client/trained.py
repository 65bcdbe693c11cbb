"""Training a model, predicting with it, and taking it away."""

import shutil
import tempfile
import zipfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from itertools import starmap
from os import PathLike
from pathlib import Path
from typing import IO, Any

import httpx

from nextpick.client.connection import given, json_bytes, pool_path
from nextpick.client.errors import BadArgument, Conflict
from nextpick.client.jobs import JobCalls
from nextpick.schemas.fields import Page
from nextpick.schemas.jobs import Job
from nextpick.schemas.models import Model, Predictions

_MOST_ITEMS, _MOST_BYTES = 500, 8 * 2**20
_MOST_TEXT_BYTES = 1_000_000
_EMBEDDING_SECONDS = 300


class ModelCalls(JobCalls):
    def start_training(self, pool: str) -> Job:
        return self._call(Job, "POST", pool_path(pool, "/models"), {})

    def train(self, pool: str, *, timeout: float | None = None) -> Model:
        """Train the pool's next model, and wait for it."""
        version = self.wait(self.start_training(pool), timeout=timeout).diagnostics["model"]
        for model in self.models(pool):
            if model.version == version:
                return model
        raise Conflict(f"Model {version} was removed by an erasure of items.", 409, "model_erased")

    def models(self, pool: str) -> Iterator[Model]:
        """Newest first."""
        return self._pages(Page[Model], pool_path(pool, "/models"), {})

    def predict(self, pool: str, items: Iterable[Any], *, model: int | None = None) -> Predictions:
        """Labels for any number of items, in their order and all from one model: by default the newest.

        An item is a text, a vector, the row of a table, or a mapping as in a snapshot. One without
        an id gets its position.
        """
        if isinstance(items, str | Mapping):
            raise BadArgument("Give a list of items. For one item, pass [item].")
        data = []
        for some in _requests(starmap(_as_item, enumerate(items))):
            body, path = given({"items": some, "model": model}), pool_path(pool, "/predict")
            answer = self._call(Predictions, "POST", path, body, patience=_EMBEDDING_SECONDS)
            model = answer.model
            data += answer.data
        return answer.model_copy(update={"data": data})

    def export_model(self, pool: str, to: str | PathLike[str], *, model: int | None = None) -> Path:
        """Write a folder that `nextpick.load` opens, and whose `predict.py` needs no nextpick."""
        path, query = pool_path(pool, "/models/export"), {"model": model}
        with self._fetched(path, query) as whole, zipfile.ZipFile(whole) as archive:
            archive.extractall(to)
        return Path(to)

    def export_embeddings(self, pool: str, to: str | PathLike[str]) -> None:
        """Write a Parquet file of `id` and `embedding`. It is replaced only once all has come."""
        with self._fetched(pool_path(pool, "/embeddings"), {}) as whole, Path(to).open("wb") as file:
            shutil.copyfileobj(whole, file)

    @contextmanager
    def _fetched(self, path: str, query: dict[str, Any]) -> Iterator[IO[bytes]]:
        response = self._send("GET", path, query=query, stream=True, patience=_EMBEDDING_SECONDS)
        with closing(response), tempfile.TemporaryFile() as whole:
            try:
                whole.writelines(response.iter_bytes())
            except httpx.RequestError as cause:
                raise self._unreachable(cause) from cause
            whole.seek(0)
            yield whole


def _as_item(position: int, item: Any) -> dict[str, Any]:
    if isinstance(item, Mapping):
        is_item = not {"data", "embedding", "text", "image"}.isdisjoint(item)
        return {"id": position} | (dict(item) if is_item else {"data": item})
    return {"id": position, "text" if isinstance(item, str) else "embedding": item}


def _requests(items: Iterable[dict[str, Any]]) -> Iterator[list[dict[str, Any]]]:
    """At least one, so that even no items learn the model's version."""
    some: list[dict[str, Any]] = []
    size = 0
    for item in items:
        length = len(json_bytes(item))
        # A model for spans reads every word, and so takes less text.
        most = _MOST_TEXT_BYTES if "text" in item or "text" in (item.get("data") or {}) else _MOST_BYTES
        if some and (len(some) == _MOST_ITEMS or size + length > most):
            yield some
            some, size = [], 0
        some.append(item)
        size += length
    yield some
