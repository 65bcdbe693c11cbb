import gzip
import json
import subprocess
from contextlib import closing
from pathlib import Path

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.runtime.migration import MigrationContext

from nextpick_server.core import schema, tables
from nextpick_server.core.db import Database
from tests.compatibility import stored
from tests.support.deployment import Deployment

SAMPLES = Path(__file__).with_name("databases")


@pytest.fixture(params=["sqlite", "postgres"])
def unstarted(request, tmp_path):
    """A deployment with an empty database."""
    deployment = Deployment(
        tmp_path, request.getfixturevalue("postgres") if request.param == "postgres" else None
    )
    (tmp_path / "data").mkdir()
    yield deployment
    deployment.__exit__()


@pytest.mark.parametrize("revision", sorted(path.name for path in SAMPLES.iterdir()))
def test_a_released_database_opens_whole(unstarted, revision, request):
    def sample(name):
        return gzip.decompress((SAMPLES / revision / f"{name}.gz").read_bytes())

    if unstarted.redis:
        psql = request.getfixturevalue("postgres").binaries / "psql"
        command = [psql, "-X", "-v", "ON_ERROR_STOP=1", unstarted.database_url]
        subprocess.run(command, input=sample("postgres.sql"), check=True, capture_output=True)
    else:
        (unstarted.folder / "data" / "nextpick.db").write_bytes(sample("sqlite.db"))
    expected = json.loads(sample("postgres.json" if unstarted.redis else "sqlite.json"))
    with unstarted, unstarted.client(headers={"Authorization": f"Bearer {expected['key']}"}) as http:
        assert stored.within(stored.read_back(http), expected["answers"]) == expected["answers"]


def test_a_backup_of_the_first_release_is_restored_whole(unstarted, tmp_path):
    backup, expected = (
        gzip.decompress((SAMPLES / f"0001/sqlite.{kind}.gz").read_bytes()) for kind in ("db", "json")
    )
    (tmp_path / "old.backup").write_bytes(backup)
    restored = unstarted.run("restore", tmp_path / "old.backup")
    assert restored.returncode == 0, restored.stderr
    key, answers = (json.loads(expected)[name] for name in ("key", "answers"))
    with unstarted, unstarted.client(headers={"Authorization": f"Bearer {key}"}) as http:
        assert stored.within(stored.read_back(http), answers) == answers


def test_the_migrations_give_the_models_and_have_their_samples(unstarted):
    with closing(Database(unstarted.database_url)) as db:
        schema.migrate(db)
        with db.read() as conn:
            context = MigrationContext.configure(conn, opts={"compare_server_default": True})
            assert compare_metadata(context, tables.metadata) == []
            assert (SAMPLES / context.get_current_revision()).is_dir()


def test_a_newer_database_is_refused_untouched(unstarted):
    with closing(Database(unstarted.database_url)) as db:
        with db.write() as conn:
            conn.exec_driver_sql("CREATE TABLE alembic_version (version_num TEXT)")
            conn.exec_driver_sql("INSERT INTO alembic_version VALUES ('9999')")
        for command in (["migrate"], ["serve", "--port", 0], ["worker"]):
            refusal = unstarted.run(*command)
            assert (refusal.returncode, "newer release" in refusal.stderr) == (1, True), refusal.stderr
        with db.read() as conn:
            assert sa.inspect(conn).get_table_names() == ["alembic_version"]
            assert conn.exec_driver_sql("SELECT * FROM alembic_version").all() == [("9999",)]
