"""Fits a file to the items and classes that a pool has already."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace

from nextpick.client.errors import Forbidden
from nextpick.client.pools import PoolCalls
from nextpick.formats.annotations.folder import ImageIndex
from nextpick.formats.batch import Batch
from nextpick.formats.boxes import converted
from nextpick.images import image_size
from nextpick.schemas.pools import Pool
from nextpick.tasks import TASK_SPECS


def fitted_to(client: PoolCalls, pool: Pool, batches: Iterable[Batch]) -> Iterator[Batch]:
    """For labels that are sent without their items."""
    for batch in _on_known_images(client, pool, batches):
        labels = batch.labels or []
        if (unit := batch.settings.get("box_unit")) and pool.box_unit:
            sizes = map(image_size, batch.data or [None] * len(labels))
            labels = [
                x and converted(x, size, unit, pool.box_unit) for x, size in zip(labels, sizes, strict=False)
            ]
        yield replace(batch, labels=labels)


def results_on_known_images(client: PoolCalls, name: str, batches: Iterable[Batch]) -> Iterator[Batch]:
    """A detector's boxes join the images of a pool that declares its unit, and leave their data alone."""
    pool = None
    # A key may be allowed to upload and nothing else.
    with suppress(Forbidden):
        pool = client.pool(name)
    if pool is None or pool.box_unit is None or not pool.version:
        yield from batches
        return
    for batch in _on_known_images(client, pool, batches):
        yield batch if batch.raw else replace(batch, data=None, metadata=None)


def _on_known_images(client: PoolCalls, pool: Pool, batches: Iterable[Batch]) -> Iterator[Batch]:
    """A file of boxes names an image by its file, and a pool made from a folder by its path."""
    index = None
    for batch in batches:
        if TASK_SPECS[pool.task].label == "boxes" and pool.version and batch.data:
            if index is None:
                known = {item.id for item in client.items(pool.name, with_data=False)}
                index = ImageIndex(list(known))
            files = (str((data or {}).get("image")) for data in batch.data)
            pairs = zip(batch.ids, files, strict=True)
            batch = replace(batch, ids=[i if i in known else index.find(file) or i for i, file in pairs])
        yield batch
