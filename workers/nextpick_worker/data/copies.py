"""Which of a pool's items are copies of one another. It is kept between jobs, since every ranking asks."""

import hashlib
from typing import NamedTuple

import numpy as np

from nextpick_engine.evaluation.copies import find_copies, vector_hashes
from nextpick_engine.pool import Rows
from nextpick_worker.data.run import Run
from nextpick_worker.data.sharded_embeddings import load_embeddings
from nextpick_worker.models.embedders.encoding import Data, value_of

KEPT_POOLS = 8


class Contents(NamedTuple):
    hashes: Rows
    """The hash of each row's text or vector, or 0 for a row that has neither."""
    copies: Rows


_kept: dict[str, tuple[tuple[int, int], Contents]] = {}
"""By layer, with the pool's version and the number of vectors. The last one used comes last."""


def load_contents(run: Run) -> Contents:
    size, layer = run.pool.row_count, run.reader.layers.get("embedding")
    if layer is None:
        return Contents(np.zeros(size, np.int64), np.arange(size))
    # One text can get slightly different vectors in different batches, so texts are compared themselves.
    embeddings = None if layer.is_of_texts else load_embeddings(run, "short")
    stamp = run.pool.version, int(embeddings.has.sum()) if embeddings else 0
    before, contents = _kept.pop(layer.uid, ((-1, 0), None))
    if contents is None or before != stamp:
        hashes = np.zeros(size, np.int64)
        if embeddings is None:
            since = before[0] if contents is not None and before < stamp else -1
            if contents is not None and since >= 0:
                hashes[: len(contents.hashes)] = contents.hashes
            rows = run.reader.rewritten_since(since)
            hashes[rows] = np.fromiter(map(_hash, run.reader.each_data(rows)), np.int64, len(rows))
        elif len(rows := np.flatnonzero(embeddings.has)):
            hashes[rows] = vector_hashes(embeddings.values, rows, run.monitor)
        contents = Contents(hashes, find_copies(hashes, hashes != 0))
    _kept[layer.uid] = stamp, contents
    for old in list(_kept)[:-KEPT_POOLS]:
        del _kept[old]
    return contents


def _hash(data: Data) -> int:
    if (text := value_of(data, "text")) is None:
        return 0
    digest = hashlib.blake2b(text.encode(errors="surrogatepass"), digest_size=8).digest()
    return int.from_bytes(digest, signed=True)
