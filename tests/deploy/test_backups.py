import shutil
import sqlite3
from contextlib import closing

import pytest
import sqlalchemy as sa

from nextpick_server.core import schema, tables
from nextpick_server.core.db import Database
from nextpick_server.core.errors import SetupError
from tests.deploy.commands import nextpick
from tests.support.api import ApiPool, blobs, ok
from tests.support.deployment import Deployment

JOB = {"strategy": "kcenter-greedy", "batch_size": 5, "seed": 3}


def test_an_installation_moves_to_postgres_and_goes_on_where_it_was(tmp_path, postgres, request):
    def everything(pool):
        seen = [pool.get(path) for path in ("", "/items", "/labels", "/labels/history")]
        return seen, ok(pool.http.get("/jobs")), pool.results(job), pool.next("holder", 2)

    for name in ("old", "new"):
        (tmp_path / name).mkdir()
    old, new = Deployment(tmp_path / "old"), Deployment(tmp_path / "new", postgres)
    move = {"folder": old.folder / "data", "url": new.database_url}
    request.addfinalizer(new.redis.close)
    secret = nextpick("keys", "create", "mover", "--scope", "admin", folder=move["folder"]).split()[0]
    key = {"Authorization": f"Bearer {secret}"}
    with old, old.client(headers=key) as http:
        pool = ApiPool(http, "p")
        pool.upload([item | {"text": f"Tëxt {item['id']}"} for item in blobs(40)])
        pool.label({"i0": "a", "i1": "b"}, "first")
        pool.label({"i0": "b", "i1": None}, "first")
        job = pool.run_job(**JOB)
        pool.take("holder", 2)
        picks = pool.picks(**JOB)
        before = everything(pool)
        assert "pools: 1, items: 40, labelled: 1" in nextpick(
            "backup", tmp_path / "live.db", folder=move["folder"]
        )
        with pytest.raises(SetupError, match="is in use"):
            nextpick("move", **move)
        old.api.terminate()
        old.api.wait()
    assert "pools: 1, items: 40, labelled: 1" in nextpick("move", **move)
    with new, new.client(headers=key) as pool.http:
        assert everything(pool) == before
        assert pool.picks(**JOB) == picks
        pool.upload(blobs(41))
        assert pool.label({"i40": "a"})["labelled"] == 2
        assert ApiPool(pool.http, "another").get()["counts"]["items"] == 0


_VALUES = {
    sa.JSON: [{"ü": [None, "\\N\t\n\"'"]}, 0.1 + 0.2, None, "7"],
    sa.Text: ["Tëxt\t\n\\ 🙂", "", "0012", "NULL"],
    sa.LargeBinary: [bytes(range(256)), b"", b"\0", b"x" * 100_000],
    sa.Boolean: [True, False, True, False],
    sa.Double: [0.1 + 0.2, -1e300, 1.0, 5e-324],
    sa.BigInteger: [2**40 + 1, 2, 3, 2**41],
    sa.Integer: [1, 2, 3, 2**20],
}
TRANSIENT = (tables.workers, tables.embedding_requests, tables.encoders, tables.encoder_parts)
COPIED = [table for table in tables.metadata.sorted_tables if table not in TRANSIENT]


def _fill_every_table(db):
    """With awkward values, whatever the tables are. The rows with the last ids are deleted again."""

    def value(column, number):
        chosen = _VALUES[type(column.type)][number]
        return None if column.nullable and number == 2 else [] if chosen is None else chosen

    schema.migrate(db)
    with db.write() as conn:
        for table in COPIED:
            given = [column for column in table.c if column is not table.autoincrement_column]
            conn.execute(table.insert(), [{c.name: value(c, number) for c in given} for number in range(4)])
            if table.autoincrement_column is not None:
                conn.execute(table.delete().where(table.autoincrement_column == 4))


def _rows(url):
    with closing(Database(url)) as db, db.read() as conn:
        return {table.name: sorted(map(repr, conn.execute(sa.select(table)))) for table in COPIED}


def _next_pool_id(url):
    with closing(Database(url)) as db, db.write() as conn:
        values = {"settings": {}, "classes": [], "classes_ordered": False, "created_at": 0}
        return conn.scalar(tables.pools.insert().values(values).returning(tables.pools.c.id))


@pytest.fixture
def new_url(request, tmp_path):
    def make(kind):
        if kind == "postgres":
            return request.getfixturevalue("postgres").new_database()
        return f"sqlite:///{tmp_path}/{len(list(tmp_path.iterdir()))}.db"

    return make


@pytest.fixture
def backed_up(new_url, tmp_path):
    def make(kind="sqlite"):
        url, file = new_url(kind), tmp_path / "a backup?.db"
        with closing(Database(url)) as db:
            _fill_every_table(db)
        nextpick("backup", file, folder=tmp_path, url=url)
        return url, file

    return make


@pytest.mark.parametrize("source", ["sqlite", "postgres"])
@pytest.mark.parametrize("target", ["sqlite", "postgres"])
def test_every_row_of_every_table_comes_back_and_no_id_is_used_twice(
    source, target, backed_up, new_url, tmp_path
):
    original, file = backed_up(source)
    written, restored = file.read_bytes(), new_url(target)
    nextpick("restore", file, folder=tmp_path, url=restored)
    assert _rows(restored) == _rows(original)
    assert _next_pool_id(restored) == 5
    assert (file.read_bytes(), file.stat().st_mode & 0o777) == (written, 0o600)
    assert not list(tmp_path.glob(".nextpick-*"))


@pytest.mark.parametrize("kind", ["sqlite", "postgres"])
def test_nothing_is_ever_overwritten(kind, backed_up, tmp_path):
    url, file = backed_up(kind)
    before = _rows(url), file.read_bytes()
    with pytest.raises(SetupError, match="not empty"):
        nextpick("restore", file, folder=tmp_path, url=url)
    with pytest.raises(SetupError, match="exists already"):
        nextpick("backup", file, folder=tmp_path, url=url)
    assert (_rows(url), file.read_bytes()) == before


def _change(statement):
    def damage(file):
        with closing(sqlite3.connect(file, isolation_level=None)) as conn:
            conn.execute(statement)

    return damage


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda file: file.write_bytes(file.read_bytes()[:-5000]), "not a whole backup"),
        (lambda file: file.write_bytes(b""), "not a whole backup"),
        (lambda file: shutil.copy(__file__, file), "not a whole backup"),
        (_change("UPDATE alembic_version SET version_num = '9999'"), "newer release"),
        (_change("DROP TABLE webhooks"), "Nothing was restored: no such table"),
    ],
)
def test_a_bad_file_is_refused_and_leaves_the_database_untouched(
    damage, message, backed_up, new_url, tmp_path
):
    (_, file), url = backed_up(), new_url("postgres")
    damage(file)
    with pytest.raises(SetupError, match=message):
        nextpick("restore", file, folder=tmp_path, url=url)
    with closing(Database(url)) as db, db.read() as conn:
        assert sa.inspect(conn).get_table_names() == []


def test_the_wrong_folder_gives_an_error_and_no_empty_backup(tmp_path):
    with pytest.raises(SetupError, match="Set NEXTPICK_DATABASE_URL"):
        nextpick("move", folder=tmp_path)
    with pytest.raises(SetupError, match="no embedded database"):
        nextpick("move", folder=tmp_path, url=f"sqlite:///{tmp_path}/other.db")
    with pytest.raises(SetupError, match="no embedded database"):
        nextpick("backup", tmp_path / "backup.db", folder=tmp_path)
    (tmp_path / "nextpick.db").touch()
    with pytest.raises(SetupError, match="nothing to back up"):
        nextpick("backup", tmp_path / "backup.db", folder=tmp_path)
    assert not (tmp_path / "backup.db").exists()
