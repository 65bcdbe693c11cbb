"""Real servers for the tests. The engine's tests need none, so the imports wait until a fixture is used."""

import os
from contextlib import closing

import pytest

# Tests run side by side, and threads that spin while they wait would starve one another.
os.environ.setdefault("OMP_NUM_THREADS", "1")


@pytest.fixture(scope="session")
def unavailable():
    """Skips a test whose program is missing. In CI that is a failure."""
    return pytest.fail if os.environ.get("CI") else pytest.skip


@pytest.fixture(scope="session")
def postgres(unavailable):
    from tests.support.servers import NotInstalled, Postgres, Redis

    try:
        Redis().close()
        server = Postgres()
    except NotInstalled as missing:
        unavailable(str(missing))
    with closing(server):
        yield server


def _shared(tmp_path_factory, postgres):
    from tests.support.deployment import Deployment

    with Deployment(tmp_path_factory.mktemp("service"), postgres, housekeeping_seconds=0.5) as deployment:
        yield deployment


@pytest.fixture(scope="session")
def embedded(tmp_path_factory):
    """One embedded service for all tests."""
    yield from _shared(tmp_path_factory, None)


@pytest.fixture(scope="session")
def production(tmp_path_factory, postgres):
    """One service on Postgres, Redis and an RQ worker for all tests."""
    yield from _shared(tmp_path_factory, postgres)


@pytest.fixture(params=["embedded", "production"])
def service(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def http(service):
    with service.client() as client:
        yield client


@pytest.fixture
def new_pool(http):
    from tests.support.api import ApiPool

    return lambda **settings: ApiPool(http, **settings)
