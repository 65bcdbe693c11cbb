from contextlib import closing

from nextpick_server.core.db import Database
from nextpick_server.store import items as item_store
from nextpick_server.store import pools as pool_store
from nextpick_server.store import ranking


def offer(service, name, *ids, **ask):
    """Fills a pool's queue as a goal's step does."""
    pick = {"arm": "active", "job": "j", "strategy": "finish", "round": 1, "rank": 1, "prediction": "c"}
    with closing(Database(service.database_url)) as db, db.write() as conn:
        pool = pool_store.get(conn, name, lock=True)
        picks = dict.fromkeys(item_store.require_keys(conn, pool, ids), pick | {"ask": ask})
        ranking.publish(conn, pool, picks, [], pool.label_version)
