"""Which of the versions that 0.2.0 stored is live after the upgrade."""

import gzip
import json
import sqlite3
from contextlib import closing

from tests.compatibility.test_databases import SAMPLES
from tests.support.api import ok
from tests.support.in_process import InProcess


def test_the_newest_version_that_was_not_erased_is_live(tmp_path):
    database, recorded = (
        gzip.decompress((SAMPLES / f"0002/sqlite.{kind}.gz").read_bytes()) for kind in ("db", "json")
    )
    service = InProcess(tmp_path, worker=False)
    (path := tmp_path / "data" / "nextpick.db").write_bytes(database)
    with closing(sqlite3.connect(path)) as old:
        old.executescript("""
            CREATE TEMP TABLE copy AS
                SELECT * FROM models WHERE pool_id = (SELECT id FROM pools WHERE name = 'table');
            UPDATE copy SET version = 2, card = json_set(card, '$.version', 2);
            INSERT INTO models SELECT * FROM copy;
            UPDATE copy SET version = 3, card = NULL, onnx = NULL;
            INSERT INTO models SELECT * FROM copy;
        """)
    with service, service.client(headers={"Authorization": f"Bearer {json.loads(recorded)['key']}"}) as http:
        listed = {name: ok(http.get(f"/pools/{name}/models"))["data"] for name in ("table", "finished")}
        answer = ok(
            http.post("/pools/table/predict", json={"items": [{"id": "x", "data": {"size": 3, "kind": "x"}}]})
        )
    assert [(one["version"], one["live"], one["promoted"]) for one in listed["table"]] == [
        (2, True, False),
        (1, False, False),
    ]
    assert (answer["model"], listed["finished"][0]["live"]) == (2, True)
