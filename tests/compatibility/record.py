"""python -m tests.compatibility.record

Writes the sample databases of the current schema. Those of released schemas are never written again.
"""

import gzip
import json
import sqlite3
import subprocess
from contextlib import closing
from importlib.resources import files
from pathlib import Path
from tempfile import TemporaryDirectory

from alembic.script import ScriptDirectory

from tests.compatibility import stored
from tests.support.deployment import Deployment
from tests.support.servers import Postgres

HERE = Path(__file__).parent


def record_database(folder, target, postgres):
    folder.mkdir()
    kind = "postgres" if postgres else "sqlite"
    with Deployment(folder, postgres) as service:
        key = service.run("keys", "create", "sample", "--scope", "admin").stdout.strip()
        with service.client(headers={"Authorization": f"Bearer {key}"}) as http:
            stored.fill(http)
            if postgres:
                command = [postgres.binaries / "pg_dump", "--no-owner", service.database_url]
                content = subprocess.run(command, check=True, capture_output=True).stdout
            else:
                with closing(sqlite3.connect(folder / "data" / "nextpick.db")) as db:
                    db.execute("VACUUM INTO ?", [str(folder / "copy.db")])
                content = (folder / "copy.db").read_bytes()
            expected = {"key": key, "answers": stored.read_back(http)}
    (target / f"{kind}.{'sql' if postgres else 'db'}.gz").write_bytes(gzip.compress(content, mtime=0))
    (target / f"{kind}.json.gz").write_bytes(gzip.compress(json.dumps(expected).encode(), mtime=0))


def record_databases(folder):
    target = HERE / "databases" / ScriptDirectory(str(files("nextpick_migrations"))).get_current_head()
    target.mkdir(parents=True)
    record_database(folder / "sqlite", target, None)
    with closing(Postgres()) as postgres:
        record_database(folder / "postgres", target, postgres)


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        record_databases(Path(scratch))
