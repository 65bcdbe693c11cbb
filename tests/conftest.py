"""Real servers for the tests. The engine's tests need none, so the imports wait until a fixture is used."""

import logging
import os
from contextlib import ExitStack, closing

import pytest

# Tests run side by side, and threads that spin while they wait would starve one another.
os.environ.setdefault("OMP_NUM_THREADS", "1")

_SLOWEST = ("faults", "label_studio", "dashboard", "robustness", "deploy", "embedding")


class _Loggers(dict):
    """pytest walks these around each test, while a service's thread may import a module that adds one."""

    def values(self):
        return list(super().values())


logging.root.manager.loggerDict = _Loggers(logging.root.manager.loggerDict)


def _is_slow(item):
    """It starts Postgres, a browser or Label Studio, or downloads a model."""
    parameters = item.callspec.params.values() if hasattr(item, "callspec") else ()
    return (
        "postgres" in item.fixturenames
        or any(isinstance(value, str) and value in ("production", "postgres") for value in parameters)
        or any(item.get_closest_marker(name) for name in ("browser", "label_studio", "models"))
        or item.path.parent.name in ("faults", "deploy", "dashboard")
    )


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in filter(_is_slow, items):
        item.add_marker(pytest.mark.slow)
    # Long files go first, so that parallel processes finish together.
    items.sort(key=lambda item: item.path.parent.name not in _SLOWEST)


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


@pytest.fixture(scope="session")
def embedded(tmp_path_factory):
    """One service on SQLite for all tests, in this process."""
    from tests.support.in_process import InProcess

    with InProcess(tmp_path_factory.mktemp("embedded"), housekeeping_seconds=0.5) as service:
        yield service


@pytest.fixture(scope="session")
def production(tmp_path_factory, postgres):
    """One service on Postgres, Redis and an RQ worker for all tests, as real processes."""
    from tests.support.deployment import Deployment

    with Deployment(tmp_path_factory.mktemp("production"), postgres, housekeeping_seconds=0.5) as service:
        yield service


@pytest.fixture
def start_service(tmp_path_factory):
    """Starts a service of the test's own, in this process. It takes the arguments of `InProcess`."""
    from tests.support.in_process import InProcess

    with ExitStack() as stack:
        yield lambda *postgres, **options: stack.enter_context(
            InProcess(tmp_path_factory.mktemp("service"), *postgres, **options)
        )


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
