"""A service on each database whose jobs and housekeeping run only when a test says so."""

from contextlib import contextmanager

import pytest
import sqlalchemy as sa

from tests.support.in_process import InProcess


@pytest.fixture(scope="module", params=["sqlite", "postgres"])
def service(request, tmp_path_factory):
    postgres = request.getfixturevalue("postgres") if request.param == "postgres" else None
    with InProcess(
        tmp_path_factory.mktemp("crowds"), postgres, worker=False, housekeeping_seconds=600
    ) as own:
        yield own


@pytest.fixture
def ranked(service, new_pool):
    def make(count, **settings):
        pool = new_pool(embedder=None, strategy="score", batch_size=count, **settings)
        pool.upload([{"id": n, "score": -n} for n in range(count)])
        pool.start_job()
        service.run_jobs()
        return pool

    return make


@contextmanager
def statements(service):
    """Those that go through SQLAlchemy. Other tests' services run in this process too."""
    seen = []

    def note(conn, _cursor, statement, *_):
        if conn.engine.url.database == sa.make_url(service.database_url).database:
            seen.append(statement)

    sa.event.listen(sa.Engine, "before_cursor_execute", note)
    try:
        yield seen
    finally:
        sa.event.remove(sa.Engine, "before_cursor_execute", note)
