import subprocess
import sys

import grimp
import pytest

from nextpick import Client
from nextpick.client.pools import PoolSettings
from nextpick.schemas.pools import Pool, PoolIn
from tests.support.api import ApiPool, ok, refused
from tests.support.manual import ROOT
from tests.support.openapi import example_pool, operations


@pytest.mark.slow
def test_every_example_works(embedded):
    with embedded.client() as http:
        described = operations(http)
        ids = example_pool(http, described)
        for name, operation in described.items():
            trainings = operation.path.endswith(("/predict", "/models/export", "/promote", "}/release"))
            # The live version cannot be deleted.
            for _ in range(2 if operation.path.endswith("/models/{version}") else trainings):
                job = ok(http.post("/pools/tickets/models"))
                ok(http.get(f"/jobs/{job['id']}", params={"wait": 60}))
            if operation.path.endswith(("/embeddings", "/embedding/renew")):
                ApiPool(http, "tickets").run_job()
            if "/groups/" in operation.path:
                ok(http.get("/pools/tickets/groups", params={"wait": 60}))
            if operation.path.endswith("/undo"):
                ok(http.request(**described["POST /pools/{pool}/withdrawals"].request()))
            answer = http.request(**operation.request(**ids))
            if name.endswith("/webhook") and not answer.is_success:
                # Well formed, but no test may allow the example's host, so the pool has no webhook.
                refused(
                    answer,
                    *{"PUT": (422, "host_not_allowed")}.get(operation.method, (404, "webhook_not_found")),
                )
            elif operation.path.startswith("/keys") and operation.method != "GET":
                # A key would close this service to the other tests.
                refused(
                    answer, *{"POST": (409, "admin_key_first")}.get(operation.method, (404, "key_not_found"))
                )
            elif name.endswith("/goal"):
                refused(answer, 404, "goal_not_found")
            else:
                assert answer.is_success, f"{name}: {answer.text}"
            if operation.method != "GET":
                ids = example_pool(http, described)


def test_the_examples_follow_on_from_the_quick_start(embedded):
    with embedded.client() as http, Client(embedded.url, "") as client:
        described = operations(http)
        http.delete("/pools/tickets")
        client.put_pool("tickets", classes=["billing", "shipping", "account", "outage"])
        client.upload_file("tickets", ROOT / "examples/tickets.csv")
        client.add_labels("tickets", {"t-1": "billing", "t-2": "shipping"})
        assert client.next("tickets", wait=60).data
        for name in ("POST /pools/{pool}/snapshots", "PUT /pools/{pool}"):
            ok(http.request(**described[name].request()))
        given = {one["name"]: one["schema"] for one in described["GET /queries/next"].spec["parameters"]}
        query = {name: schema["examples"][0] for name, schema in given.items() if "examples" in schema}
        assert ok(http.get("/queries/next", params=query))["data"][0]["lease_expires_at"]
        client.delete_pool("tickets")


def test_the_api_process_never_imports_torch(tmp_path):
    code = """
import sys
from nextpick_tools.cli import main
from nextpick_server.core.settings import Settings
from nextpick_worker.runtime.hosting import serving
import httpx
with serving(Settings(data_dir=sys.argv[1])) as url:
    assert httpx.get(f"{url}/strategies", trust_env=False).json()["data"]
sys.exit("torch" in sys.modules)
"""
    subprocess.run([sys.executable, "-c", code, tmp_path], check=True)


def test_selection_needs_only_torch_and_numpy():
    graph = grimp.build_graph("nextpick_engine", "nextpick", include_external_packages=True, cache_dir=None)
    # Strategies and the tasks' heads are imported by name.
    entries = {"nextpick_engine.select"}
    for package in ("strategies", "models.tasks"):
        entries |= graph.find_descendants(f"nextpick_engine.{package}")
    needed = {module.partition(".")[0] for entry in entries for module in graph.find_upstream_modules(entry)}
    assert needed - sys.stdlib_module_names == {"torch", "numpy", "nextpick", "nextpick_engine"}


@pytest.mark.parametrize("path", ["/healthz", "/readyz", "/docs", "/metrics", "/timings", "/strategies"])
def test_the_fixed_routes_answer(http, path):
    assert http.get(path).status_code == 200


def test_the_client_knows_every_pool_setting():
    """Its keyword arguments are typed by a list of their own."""
    assert PoolSettings.__annotations__.keys() == PoolIn.model_fields.keys() <= Pool.model_fields.keys()
