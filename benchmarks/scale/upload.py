"""A big upload, beside a bare binary COPY, while an annotator keeps polling."""

import json
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import psycopg

from benchmarks.scale.rig import Rig, peak_gb, timed
from tests.support.api import ApiPool, blobs, ok
from tests.support.deployment import Deployment


def bare_insert(rig: Rig, size: int) -> float:
    """Seconds to put the ids and vectors, already in memory, into a table that has no index."""
    with np.load(rig.file(size)) as arrays:
        rows = zip(arrays["ids"].tolist(), (row.data for row in arrays["embeddings"].view("u1")), strict=True)
    start = time.perf_counter()
    if rig.postgres is None:
        with closing(sqlite3.connect(rig.folder / "bare.db")) as db, db:
            db.execute("PRAGMA journal_mode = WAL")
            db.execute("CREATE TABLE bare (id TEXT, embedding BLOB)")
            db.executemany("INSERT INTO bare VALUES (?, ?)", rows)
        seconds = time.perf_counter() - start
        (rig.folder / "bare.db").unlink()
        return seconds
    with psycopg.connect(rig.postgres.url(), autocommit=True) as conn:
        conn.execute("CREATE TABLE bare (id text, embedding bytea)")
        with conn.cursor().copy("COPY bare FROM STDIN BINARY") as copy:
            copy.set_types(["text", "bytea"])
            for row in rows:
                copy.write_row(row)
        seconds = time.perf_counter() - start
        conn.execute("DROP TABLE bare; CHECKPOINT")
    return seconds


def heaviest_json(service: Deployment) -> None:
    """Four at once of each kind of body that swells most when it is parsed, each just within the limits."""
    kinds = {
        "short numbers": [{"id": n, "embedding": [0.5] * 384} for n in range(21_000)],
        "tiny items": [{"id": n, "embedding": [n]} for n in range(800_000)],
    }
    with service.client(timeout=900) as http, ThreadPoolExecutor(4) as threads:
        for kind, items in kinds.items():
            body = {"content": json.dumps({"items": items}), "headers": {"Content-Type": "application/json"}}
            list(threads.map(lambda _, body=body: ok(ApiPool(http).post("/snapshots", **body)), range(4)))
            print(f"JSON of {kind}, four at once: API peak {peak_gb(service.api.pid):.2f} GB")


def measure(rig: Rig, service: Deployment, pool: ApiPool, size: int) -> None:
    bare = bare_insert(rig, size)
    with service.client() as http, ThreadPoolExecutor(1) as thread:
        busy = ApiPool(http)
        busy.upload(blobs(2000))
        busy.run_job(strategy="random", batch_size=2000)
        upload, waits = thread.submit(timed, lambda: rig.upload(pool, size)), []
        while not upload.done():
            seconds, items = timed(lambda: busy.take(f"annotator-{len(waits)}"))
            assert items
            waits.append(seconds)
            time.sleep(0.25)
        seconds = upload.result()[0]
    print(
        f"upload {size:,}: {seconds:.1f} s, bare {bare:.1f} s, ratio {seconds / bare:.2f}; "
        f"API peak {peak_gb(service.api.pid):.2f} GB; {len(waits)} polls meanwhile, "
        f"median {np.median(waits) * 1000:.0f} ms, longest {max(waits) * 1000:.0f} ms"
    )
