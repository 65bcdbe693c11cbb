"""How labelling is going, what to look at again, and taking the labels out."""

import shutil
import tempfile
import time
from collections.abc import Iterable, Mapping
from contextlib import closing
from functools import partial
from os import PathLike
from pathlib import Path
from typing import IO, Any

import httpx
from pydantic import BaseModel, Field

from nextpick.client.connection import A, Connection, Id, Query, given, id_list, json_bytes, polls, pool_path
from nextpick.client.errors import BadArgument, Conflict
from nextpick.schemas.fields import Page
from nextpick.schemas.jobs import Job
from nextpick.schemas.labels import LabelsAccepted
from nextpick.schemas.maps import Map
from nextpick.schemas.pools import Pool
from nextpick.schemas.reports import ClassCount, Report
from nextpick.schemas.review import Annotators, ReviewQueue
from nextpick.schemas.views import View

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


class Export(BaseModel):
    stale: bool
    """The pool has changed since the predictions were made."""
    model: str | None = None
    """What made them: `head`, `warm_start`, or such as `model 3`."""
    warnings: list[str] = Field(default_factory=list)
    """What a trainer's format could not hold."""


def as_conditions(conditions: Mapping[str, Any]) -> dict[str, Any]:
    """Conditions on items, as a query has them."""
    metadata = conditions.get("filter")
    return {
        **conditions,
        "filter": json_bytes(metadata).decode() if isinstance(metadata, Mapping) else metadata,
    }


class InsightCalls(Connection):
    def report(self, pool: str, *, wait: float = 600) -> View[Report]:
        """Like `map` and `review`, it waits up to `wait` seconds for a result that is up to date."""
        return self._view(View[Report], pool_path(pool, "/report"), {}, wait)

    def map(self, pool: str, *, wait: float = 600) -> View[Map]:
        return self._view(View[Map], pool_path(pool, "/map"), {}, wait)

    def review(
        self, pool: str, *, reason: str | None = None, limit: int | None = None, wait: float = 600
    ) -> View[ReviewQueue]:
        """Disagreements between annotators, then likely mislabels."""
        return self._view(
            View[ReviewQueue], pool_path(pool, "/review"), {"reason": reason, "limit": limit}, wait
        )

    def _view(self, model: type[View[A]], path: str, query: Query, wait: float) -> View[A]:
        first = None
        for poll in polls(wait):
            view = self._call(model, "GET", path, query={**query, "wait": poll}, patience=poll)
            first = first or view
            # While labels keep coming, no result stays up to date.
            if not (view.stale and view.job) or view.error or view.computed_at != first.computed_at:
                break
        return view

    def settle(
        self,
        pool: str,
        decisions: Mapping[Any, Any],
        reviewer: str | None = None,
        *,
        own_only: bool | None = None,
    ) -> LabelsAccepted:
        """Give items under review their right label, as `{id: label}`. None reopens an item.

        A named reviewer never replaces or withdraws another's decision, unless `own_only` is False.
        """
        entries = [{"id": item, "label": label} for item, label in decisions.items()]
        body = given({"decisions": entries, "reviewer": reviewer, "own_only": own_only})
        return self._call(LabelsAccepted, "POST", pool_path(pool, "/review"), body)

    def annotators(self, pool: str, *, wait: float = 60) -> Annotators:
        """Each one's pace, agreement and error rate. Waits for error rates that are out of date."""
        for poll in polls(wait):
            found = self._call(
                Annotators, "GET", pool_path(pool, "/annotators"), query={"wait": poll}, patience=poll
            )
            if not found.computing:
                break
        return found

    def class_counts(self, pool: str) -> list[ClassCount]:
        return list(self._pages(Page[ClassCount], pool_path(pool, "/classes"), {}))

    def start_similar(
        self,
        pool: str,
        ids: Iterable[Id] = (),
        limit: int = 20,
        *,
        offer: bool = False,
        texts: Iterable[str] = (),
    ) -> Job:
        """A job that finds unlabelled items like these. `offer` puts them at the front of the queue."""
        body = {"ids": id_list(ids), "limit": limit, "offer": offer}
        if texts := [texts] if isinstance(texts, str) else list(texts):
            body["texts"] = texts
        return self._call(Job, "POST", pool_path(pool, "/similar"), body)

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

        `predictions` adds the unlabelled items, and waits up to `wait` seconds for the head.

        The formats huggingface, conll, spacy, coco, yolo, voc and folders fill a new folder, with the holdout
        as the test split. `images` is the folder that was uploaded, to copy the original images from.

        `where` has conditions as `items` takes them. A table then has every item that meets them.
        """
        query = {"format": format, "predictions": predictions, "holdout": holdout}
        query |= {"machine_labels": machine_labels or None, **as_conditions(where or {})}
        if not isinstance(to, str | PathLike):
            if format in _DATA_SETS:
                raise BadArgument(f"{format} is written to a folder. Name one (--output).")
            return self._download(pool_path(pool, "/export"), query, wait, to)
        target = Path(to)
        query["format"] = format or _EXPORT_SUFFIXES.get(target.suffix.lower())
        if query["format"] is None:
            formats = ", ".join(("csv", "jsonl", "parquet", *_DATA_SETS))
            raise BadArgument(f"The name {target.name!r} does not tell the format: {formats}.")
        if (chosen := str(query["format"])) in _DATA_SETS:
            from nextpick.client.data_sets import export_data_set

            describe = partial(self._call, Pool, "GET", pool_path(pool))
            download = partial(self._download, pool_path(pool, "/export"), query | {"format": "jsonl"}, wait)
            originals = None if images is None else Path(images)
            warnings = export_data_set(describe, download, chosen, target, originals, predictions=predictions)
            return Export(stale=False, warnings=warnings)
        with tempfile.TemporaryFile() as whole:
            done = self._download(pool_path(pool, "/export"), query, wait, whole)
            whole.seek(0)
            with target.open("wb") as file:
                shutil.copyfileobj(whole, file)
        return done

    def _download(self, path: str, query: Query, wait: float, file: IO[bytes]) -> Export:
        with closing(self._start_download(path, query, wait)) as response:
            try:
                file.writelines(response.iter_bytes())
            except httpx.RequestError as cause:
                raise self._unreachable(cause) from cause
        return Export(model=response.headers.get("x-predictions-model"), stale=_is_stale(response))

    def _start_download(self, path: str, query: Query, wait: float) -> httpx.Response:
        deadline = time.monotonic() + wait
        while True:
            poll, began = next(polls(deadline - time.monotonic())), time.monotonic()
            try:
                response = self._send("GET", path, query={**query, "wait": poll}, patience=poll, stream=True)
            except Conflict as error:
                if error.code != "computing" or time.monotonic() >= deadline:
                    raise
                continue
            # Stale predictions that come before the poll's end are as new as the request.
            if not (_is_stale(response) and began + poll <= time.monotonic() < deadline):
                return response
            response.close()


def _is_stale(response: httpx.Response) -> bool:
    return bool(response.headers.get("x-predictions-stale") == "true")
