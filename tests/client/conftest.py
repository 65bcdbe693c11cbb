import uuid

import httpx
import pytest

from nextpick import Client


class Faulty(httpx.HTTPTransport):
    """Reaches the real service. Each of `faults` takes one request, and a function that delivers it."""

    def __init__(self):
        super().__init__()
        self.faults, self.requests = [], []

    def handle_request(self, request):
        self.requests.append(request)
        fault = self.faults.pop(0) if self.faults else None
        return fault(request, super().handle_request) if fault else super().handle_request(request)


@pytest.fixture
def wire():
    return Faulty()


@pytest.fixture
def client(embedded, wire):
    with Client(embedded.url, api_key="", transport=wire) as client:
        yield client


@pytest.fixture
def pool(client):
    return client.put_pool(f"client-{uuid.uuid4().hex[:8]}", auto_select=False, embedder=None).name
