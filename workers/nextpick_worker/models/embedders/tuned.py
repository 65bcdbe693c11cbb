"""Loads the encoder that a model's card names, paired with its tuned copy if it has one."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from nextpick.embedders.networks import Network
from nextpick.embedders.text_network import TextNetwork
from nextpick_engine.errors import SelectionError
from nextpick_server.core.db import Database
from nextpick_server.core.settings import Settings
from nextpick_server.store import models
from nextpick_worker.models.embedders import pinned, tuning


def load(embedder: Mapping[str, Any], db: Database, pool_id: int, settings: Settings) -> Network:
    base = pinned.load(pinned.locate_exactly(embedder, settings), settings)
    return _tuned(base, db, pool_id, embedder["tuned"]) if "tuned" in embedder else base


@lru_cache(maxsize=4)
def _tuned(base: TextNetwork, db: Database, pool_id: int, digest: str) -> TextNetwork:
    with db.read() as conn:
        content = models.tuned_weights(conn, pool_id, digest)
    if content is None:
        raise SelectionError("The model with the tuned encoder has been removed.")
    return tuning.paired(base, content)
