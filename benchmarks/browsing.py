"""How long does a page of items take on Postgres, by its filter?

    python -m benchmarks.browsing --items 1000000

The tables are filled by SQL. Each item has a text of about 70 characters and three fields of metadata, and
half of the items have a label. A rare condition is met by ten items, so the whole pool must be read.
"""

import argparse
import statistics
from collections.abc import Sequence
from contextlib import ExitStack
from functools import partial
from typing import Any

import psutil
import sqlalchemy as sa

from benchmarks.scale.rig import Rig, timed
from nextpick_server.core.db import Database
from nextpick_server.store import pools as pool_store
from tests.support.api import ApiPool

RUNS = 3
_FILL = """
CREATE TEMP VIEW generated AS SELECT n, {first} + n AS key, mod(n, {tenth}) = 2 AS rare,
    '"c' || CASE WHEN mod(n, {tenth}) = 2 THEN 50 ELSE mod(n / 2, 50) END || '"' AS label
    FROM generate_series(0, {count} - 1) n;
INSERT INTO items SELECT key, {pool}, 'item-' || n FROM generated;
INSERT INTO item_facts SELECT 'data', key, 1, NULL, '{{"text":"Why was my Card charged for order '
    || md5(n::text) || CASE WHEN rare THEN ' Zebra Überweisung' ELSE '' END || '?"}}' FROM generated;
INSERT INTO item_facts SELECT 'metadata', key, 1, NULL, '{{"lang":"' || CASE WHEN rare THEN 'is' ELSE 'en' END
    || '","year":' || CASE WHEN rare THEN 1990 ELSE 2000 + mod(n, 25) END || ',"channel":"mail"}}'
    FROM generated;
INSERT INTO item_states SELECT key, label::json, 1, true, false, 0, NULL FROM generated WHERE mod(n, 2) = 0;
INSERT INTO label_events (pool_id, key, label, annotator, source, final, created_at, since)
    SELECT {pool}, key, label::json, CASE WHEN rare THEN 'rare' ELSE 'busy' END, 'labels', false, 0, n + 1
    FROM generated WHERE mod(n, 2) = 0;
INSERT INTO skips (key, annotator, created_at) SELECT key + 1, 'busy', 0 FROM generated WHERE rare;
UPDATE pools SET version = 1, row_count = {count}, item_count = {count}, label_version = {count}
    WHERE id = {pool}
"""


def cases(count: int) -> dict[str, dict[str, Any]]:
    return {
        "The first page": {},
        "The last page": {"cursor": count - 100},
        "A common word": {"q": "card"},
        "A rare word": {"q": "zebra"},
        "A rare word with a letter beyond ASCII": {"q": "überweisung"},
        "A common class": {"label": "c7"},
        "A rare class": {"label": "c50"},
        "A rare annotator": {"annotator": "rare"},
        "Unlabelled": {"state": "unlabelled"},
        "Skipped, rare": {"state": "skipped"},
        "Disputed, none": {"state": "disputed"},
        "A common value of metadata": {"filter": '{"year": 2007}'},
        "A rare value of metadata": {"filter": '{"lang": "is"}'},
        "A rare range of metadata": {"filter": '{"year": {"lt": 1995}}'},
        "A common word in a rare class": {"q": "card", "label": "c50"},
    }


def cpu_seconds(pids: Sequence[int]) -> float:
    """Of the processes and their children. Unlike the clock, it leaves out what else the machine does."""
    parents = [psutil.Process(pid) for pid in pids]
    return sum(sum(one.cpu_times()[:2]) for parent in parents for one in (parent, *parent.children()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--items", type=int, default=1_000_000)
    count = parser.parse_args().items
    with ExitStack() as stack:
        rig = Rig(stack, "postgres", 1)
        service = stack.enter_context(rig.service(workers=0))
        pool = ApiPool(stack.enter_context(service.client()), classes=[f"c{n}" for n in range(51)])
        with Database(service.database_url).write() as conn:
            record = pool_store.get(conn, pool.name)
            fill = _FILL.format(pool=record.id, first=record.first_key, count=count, tenth=count // 10)
            for statement in fill.split(";"):
                conn.execute(sa.text(statement.replace(":", r"\:")))
        assert rig.postgres is not None
        pids = (service.api.pid, rig.postgres.process.pid)
        print("| Page of 100 | Items | Milliseconds | Of a CPU |\n|---|---|---|---|")
        for name, query in cases(count).items():
            before = cpu_seconds(pids)
            runs = [timed(partial(pool.get, "/items", **query)) for _ in range(RUNS)]
            used = (cpu_seconds(pids) - before) / RUNS
            median = statistics.median(seconds for seconds, _ in runs)
            print(
                f"| {name} | {len(runs[0][1]['data'])} | {1000 * median:.0f} | {1000 * used:.0f} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
