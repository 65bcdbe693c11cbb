import pytest

from tests.cli.conftest import client, nextpick, pool  # noqa: F401
from tests.llm.mock import MockModel
from tests.support.api import blobs

CLASSES = ["red", "green", "blue"]


@pytest.fixture(autouse=True)
def mock(monkeypatch):
    """It is every test's default server, so that none can reach a provider or use a developer's key."""
    with MockModel() as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        monkeypatch.setenv("OPENAI_API_KEY", "test-key")
        monkeypatch.setattr("nextpick.connectors.llm.server.FIRST_PAUSE", 0.001)
        yield server


def colours(count):
    """Item n has the class n modulo 3, which is its text's first word."""
    return [one | {"data": {"text": f"{CLASSES[n % 3]} {n}"}} for n, one in enumerate(blobs(count))]


@pytest.fixture
def fill(client, pool):  # noqa: F811
    def make(count=12, **settings):
        client.put_pool(pool, **{"classes": CLASSES, "auto_select": False, "embedder": None} | settings)
        client.upload(pool, colours(count))

    return make


@pytest.fixture
def label(nextpick, pool):  # noqa: F811
    return lambda *flags, **more: nextpick("llm", "label", "-p", pool, "--model", "m", *flags, **more)


@pytest.fixture
def stored(client, pool):  # noqa: F811
    return lambda source="m": {one.id: one for one in client.suggestions(pool, source)}
