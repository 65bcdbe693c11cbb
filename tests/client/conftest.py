import uuid

import pytest

from nextpick import Client


@pytest.fixture
def client(embedded):
    with Client(embedded.url, api_key="") as client:
        yield client


@pytest.fixture
def pool(client):
    return client.put_pool(f"client-{uuid.uuid4().hex[:8]}", auto_select=False).name
