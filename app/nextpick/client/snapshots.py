"""Uploads. However many requests one takes, it is applied whole or not at all."""

import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import chain, islice
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypedDict, Unpack

import httpx

from nextpick.client.connection import Id, Query, given, pool_path
from nextpick.client.errors import BadArgument, TooLarge
from nextpick.client.parts import Part, json_part, record_parts
from nextpick.client.pools import PoolCalls
from nextpick.formats.options import DEFAULT_OPTIONS, ReadOptions
from nextpick.schemas.columns import Columns, ColumnUse, Use
from nextpick.schemas.notices import Notice
from nextpick.schemas.snapshots import Changed, Snapshot, Upload

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from nextpick.formats.batch import Batch

_APPLY_SECONDS = 3600
# Just under nginx's default limit.
_USUAL_BODY_BYTES = 10**6
_LEAST_BODY_BYTES = 2**14


class UploadOptions(TypedDict, total=False):
    mode: Literal["merge", "replace"]
    """`replace` also takes the items that the upload lacks out of the pool."""
    changed: Changed
    """What to do where a labelled item comes back as something else. By default that is refused."""
    check_unlabelled: bool
    """Refuse it for items without a label too."""
    correct_labels: bool
    """The upload's labels replace those that differ. By default it only fills items that never had one."""
    classes: Iterable[str | int] | None
    """The names of the probability columns. They default to the pool's classes."""
    embedding_space: str | None
    progress: Callable[[int], object] | None
    """Gets the number of items sent so far."""
    dry_run: bool
    """Check everything and say how the columns would be used, but change nothing."""


def _classes(options: UploadOptions) -> list[str] | None:
    names = options.get("classes")
    return None if names is None else [str(name) for name in names]


class SnapshotCalls(PoolCalls):
    _body_bytes = sys.maxsize
    """Shrinks when a proxy refuses a body."""

    def upload(
        self, pool: str, items: Iterable[Mapping[str, Any]], **options: Unpack[UploadOptions]
    ) -> Snapshot:
        """Add or update items, each a mapping with `id` and any of a snapshot's fields."""
        return self._upload(pool, record_parts(items, _classes(options)), options)

    def upload_arrays(
        self,
        pool: str,
        ids: Iterable[Id],
        *,
        embeddings: "ArrayLike | None" = None,
        probabilities: "ArrayLike | None" = None,
        labels: Iterable[Any] | None = None,
        data: Iterable[Mapping[str, Any] | None] | None = None,
        metadata: Iterable[Mapping[str, Any] | None] | None = None,
        scores: "ArrayLike | None" = None,
        costs: "ArrayLike | None" = None,
        spread: "ArrayLike | None" = None,
        cell_probabilities: "ArrayLike | None" = None,
        cell_embeddings: "ArrayLike | None" = None,
        **options: Unpack[UploadOptions],
    ) -> Snapshot:
        """Add or update items from arrays with one row for each id. The fast way for vectors."""
        from nextpick.client.arrays import array_batches

        numbers = {
            "embedding": embeddings,
            "probabilities": probabilities,
            "score": scores,
            "cost": costs,
            "spread": spread,
            "cell_probabilities": cell_probabilities,
            "cell_embeddings": cell_embeddings,
        }
        lists = {"labels": labels, "data": data, "metadata": metadata}
        return self._upload_batches(pool, array_batches(ids, given(numbers), given(lists)), options)

    def upload_file(
        self,
        pool: str,
        path: str | PathLike[str],
        format: str | None = None,
        read: ReadOptions = DEFAULT_OPTIONS,
        *,
        image_paths: bool = False,
        **options: Unpack[UploadOptions],
    ) -> Snapshot:
        """Add or update items from a file or an image folder, which is read here in batches.

        Images that the service has to embed are sent along, unless `image_paths` says that it can read them.
        """
        from nextpick.client.local_images import with_images
        from nextpick.client.matching import results_on_known_images
        from nextpick.formats.for_pool import read_for_pool

        batches = read_for_pool(Path(path), format, read, self.columns(pool))
        if format == "coco":
            batches = results_on_known_images(self, pool, batches)
        if not image_paths:
            batches = with_images(batches, Path(path))
        return self._upload_batches(pool, batches, options)

    def columns(self, pool: str) -> list[ColumnUse]:
        """What each of the pool's columns is used for. Later files are read in that way."""
        return self._call(Columns, "GET", pool_path(pool, "/columns")).data

    def change_columns(
        self,
        pool: str,
        uses: Mapping[str, Use],
        *,
        unlabelled: str | None = None,
        correct_labels: bool = False,
    ) -> Snapshot:
        """Give columns other uses. The items, their vectors and the model follow, and the labels stay."""
        query = {"unlabelled": unlabelled, "correct_labels": correct_labels}
        return self._apply(pool, "PATCH", "/columns", {"uses": uses}, query)

    def _upload_batches(self, pool: str, batches: Iterable["Batch"], options: UploadOptions) -> Snapshot:
        from nextpick.client.arrow import batch_parts

        warnings: dict[str, None] = {}

        def noted() -> Iterator["Batch"]:
            for batch in batches:
                warnings.update(dict.fromkeys(batch.warnings))
                yield batch

        snapshot = self._upload(pool, batch_parts(noted(), _classes(options)), options)
        snapshot.warnings[:0] = warnings
        snapshot.notices[:0] = [Notice(code="file_remark", message=message) for message in warnings]
        return snapshot

    def _upload(self, pool: str, parts: Iterator[Part], options: UploadOptions) -> Snapshot:
        asked = given({**options})
        progress = asked.pop("progress", lambda _: None)
        asked.pop("classes", None)
        first = list(islice(parts, 2)) or [json_part([], None)]
        for name in asked.keys() & first[0].query.keys():
            if asked[name] != first[0].query[name]:
                raise BadArgument(f"The file has its own {name}, which differs from the one given.")
        asked |= first[0].query
        if len(first) == 1 and len((only := first[0]).content) <= self._body_bytes:
            try:
                snapshot = self._apply(pool, "POST", "/snapshots", only.content, asked, only.media_type)
            except TooLarge as refusal:
                self._send_less(refusal, len(only.content))
            else:
                progress(only.items)
                return snapshot
        return self._upload_in_parts(pool, chain(first, parts), asked, progress)

    def _apply(
        self,
        pool: str,
        method: str,
        route: str,
        body: Any,
        query: Query,
        media_type: str = "application/json",
    ) -> Snapshot:
        options = {"query": query, "media_type": media_type, "patience": _APPLY_SECONDS}
        snapshot = self._call(Snapshot, method, pool_path(pool, route), body, **options)
        self._uploaded[pool] = snapshot.version
        return snapshot

    def _send_less(self, refusal: TooLarge, size: int) -> None:
        """A refusal without a code is a proxy's, which limits the size of a body but not their number."""
        if refusal.code is not None or size <= _LEAST_BODY_BYTES:
            raise refusal
        self._body_bytes = min(size // 2, _USUAL_BODY_BYTES)

    def _put_file(self, path: str, part: Part, number: int) -> int:
        """Sends it in as many parts as it takes, numbered on from `number`. Gives the last number."""
        start = 0
        while start < len(part.content):
            piece, query = part.content[start : start + self._body_bytes], {"continues": bool(start)}
            try:
                self._send("PUT", f"{path}/parts/{number + 1}", piece, query, media_type=part.media_type)
            except TooLarge as refusal:
                self._send_less(refusal, len(piece))
            else:
                start, number = start + len(piece), number + 1
        return number

    def _upload_in_parts(
        self, pool: str, parts: Iterable[Part], query: Query, progress: Callable[[int], object]
    ) -> Snapshot:
        route = f"/uploads/{self._call(Upload, 'POST', pool_path(pool, '/uploads')).id}"
        path = pool_path(pool, route)
        sent = number = 0
        try:
            for part in parts:
                number = self._put_file(path, part, number)
                progress(sent := sent + part.items)
            snapshot = self._apply(pool, "POST", f"{route}/commit", {"parts": number}, query)
            if query.get("dry_run"):
                self._send("DELETE", path)
            return snapshot
        except BaseException:
            # One try is enough: the service drops an abandoned upload by itself.
            with suppress(httpx.HTTPError):
                self._http.delete(path, timeout=5)
            raise
