"""Starts the search for items like some examples."""

from sqlalchemy import Connection

from nextpick.schemas.jobs import Job
from nextpick.schemas.similar import SimilarIn
from nextpick_server.api.jobs import service as jobs
from nextpick_server.core.errors import Conflict, invalid_item
from nextpick_server.store import items as item_store
from nextpick_server.store import jobs as job_store
from nextpick_server.store import layers, picks
from nextpick_server.store import pools as pool_store
from nextpick_server.store.keys import Caller
from nextpick_server.work import views
from nextpick_server.work.rankings import SIMILAR, SimilarInputs


def start(conn: Connection, name: str, body: SimilarIn, caller: Caller, max_queued: int) -> Job:
    pool = pool_store.get(conn, name, lock=True)
    keys = item_store.require_keys(conn, pool, body.ids, "ids")
    if refusal := views.obstacle(conn, pool, needs_classes=False):
        raise refusal
    layer = layers.current(conn, pool.id, pool.version).get("embedding")
    if body.texts and layer is not None and not layer.is_of_texts:
        detail = "Words can be used only in a pool whose texts the service has embedded."
        raise Conflict("no_text_embedder", detail, field="texts")
    for key in picks.held_out(conn, keys):
        cause = "it is in the holdout, and labels sought around it would inflate the report's accuracy."
        raise invalid_item("holdout_item", body.ids[keys.index(key)], "ids", cause)
    job_store.refuse_if_backed_up(conn, pool, max_queued)
    inputs = SimilarInputs(examples=[key - pool.first_key for key in keys], texts=body.texts)
    job_id = SIMILAR.enqueue(conn, pool, inputs, params={"offer": body.offer}, batch_size=body.limit)
    return jobs.get(conn, job_id, caller)
