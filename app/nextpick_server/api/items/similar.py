"""Starts the search for items like some examples."""

from sqlalchemy import Connection

from nextpick.schemas.similar import SimilarIn
from nextpick_server.core.errors import Conflict, invalid_item
from nextpick_server.store import items as item_store
from nextpick_server.store import layers, picks
from nextpick_server.store.pools import PoolRecord
from nextpick_server.work import views
from nextpick_server.work.rankings import SIMILAR, SimilarInputs


def start(conn: Connection, pool: PoolRecord, body: SimilarIn) -> str:
    keys = item_store.require_keys(conn, pool, body.ids, "ids")
    if refusal := views.lacks_embeddings(conn, pool):
        raise refusal
    layer = layers.embedding(conn, pool)
    if body.texts and layer is not None and not layer.is_of_texts:
        detail = "Words can be used only in a pool whose texts the service has embedded."
        raise Conflict("no_text_embedder", detail, field="texts")
    for key in picks.held_out(conn, keys):
        cause = "it is in the holdout, and labels sought around it would inflate the report's accuracy."
        raise invalid_item("holdout_item", body.ids[keys.index(key)], "ids", cause)
    inputs = SimilarInputs(examples=[key - pool.first_key for key in keys], texts=body.texts)
    return SIMILAR.enqueue(conn, pool, inputs, params={"offer": body.offer}, batch_size=body.limit)
