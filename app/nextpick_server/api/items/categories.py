"""A table's encoding lists the values of its columns. Those that only erased rows had must go with them."""

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection

from nextpick.formats.encoding import Encoding, Feature
from nextpick_server.core import tables
from nextpick_server.store import layers
from nextpick_server.store.layers import Layer


def forget(conn: Connection, pool_id: int, rows: NDArray[np.int64]) -> None:
    """Call it while the rows still have their vectors. A value's dimension stays, and is zero from now on."""
    for layer in layers.find(conn, tables.layers.c.pool_id == pool_id):
        if (key := "beside" if "beside" in layer.meta else "table") not in layer.meta:
            continue
        encoding = Encoding.from_json(layer.meta[key])
        start = layer.shape[0] - encoding.dimension
        places: dict[int, tuple[Feature, int]] = {}
        for feature in encoding.features:
            places |= {start + n: (feature, n) for n in range(len(feature.categories))}
            start += feature.width
        if unused := _used_only_by(conn, layer, rows, set(places)):
            for dimension in unused:
                feature, position = places[dimension]
                feature.categories[position] = f"(erased {position})"
            layers.update(conn, layer.id, meta=layer.meta | {key: layer.meta[key] | encoding.to_json()})


def _used_only_by(conn: Connection, layer: Layer, rows: NDArray[np.int64], dimensions: set[int]) -> set[int]:
    def used(chunk_id: int, *, by_others: bool) -> set[int]:
        if (chunk := layers.read(conn, layer, chunk_id)) is None:
            return set()
        numbers = chunk.numbers[np.isin(chunk.rows, rows, invert=by_others)]
        return dimensions.intersection(np.flatnonzero(numbers.any(axis=0)).tolist())

    chunks, theirs = layers.rows_by_chunk(conn, layer, 2**62), set[int]()
    for chunk_id, held in chunks:
        if np.isin(held, rows).any():
            theirs |= used(chunk_id, by_others=False)
    for chunk_id, _ in chunks:
        if theirs:
            theirs -= used(chunk_id, by_others=True)
    return theirs
