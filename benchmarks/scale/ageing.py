"""Whether storage or latency creeps up over many rounds, each with fresh probabilities for every item."""

from statistics import median

import numpy as np
import psycopg

from benchmarks.scale.rig import CLASSES, Rig, embeddings, item_id, timed, true_labels
from tests.support.api import ApiPool, npz, ok
from tests.support.deployment import Deployment

ITEMS = 2000


def stored_mb(service: Deployment) -> float:
    if service.redis is None:
        return (service.folder / "data" / "nextpick.db").stat().st_size / 1e6
    with psycopg.connect(service.database_url, autocommit=True) as conn:
        # Autovacuum comes by once a minute, and these rounds take a tenth of a second.
        conn.execute("VACUUM")
        return conn.execute("SELECT pg_database_size(current_database())").fetchall()[0][0] / 1e6


def measure(rig: Rig, rounds: int) -> None:
    rng, ids = np.random.default_rng(0), np.array([item_id(row) for row in range(ITEMS)])
    with rig.service(housekeeping_seconds=0.5) as service, service.client() as http:
        pool = ApiPool(http, classes=[str(n) for n in range(CLASSES)], strategy="margin", batch_size=20)
        ok(pool.post("/snapshots", **npz(ids=ids, embeddings=embeddings(0, ITEMS))))
        times = []
        for number in range(1, rounds + 1):
            body = npz(ids=ids, probabilities=rng.dirichlet(np.ones(CLASSES), ITEMS).astype("f4"))
            sending, _ = timed(lambda body=body: ok(pool.post("/snapshots", **body)))
            ranking, _ = timed(pool.run_job)
            asking, items = timed(lambda: pool.take("alone"))
            posting, _ = timed(lambda items=items: pool.label(true_labels(items), "alone"))
            times.append((sending, ranking, asking, posting))
            if number % 25 == 0:
                size = stored_mb(service)
            if number % 250 == 0:
                spans = [f"{median(column) * 1000:.1f}" for column in zip(*times[-100:], strict=True)]
                print(f"round {number}: {size:.1f} MB; snapshot, job, poll, label: {', '.join(spans)} ms")
