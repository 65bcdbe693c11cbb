"""A client that openapi-python-client generates from the service's description."""

import importlib.util
import subprocess
import sys
from collections import Counter

import pytest

from tests.support.api import blobs, ok


@pytest.fixture(scope="module")
def description(embedded):
    with embedded.client() as http:
        return ok(http.get("/openapi.json"))


def test_no_two_schemas_share_a_title(description):
    titles = Counter(
        schema.get("title", name) for name, schema in description["components"]["schemas"].items()
    )
    assert [title for title, count in titles.items() if count > 1] == []


@pytest.mark.slow
def test_a_generated_client_labels_trains_and_predicts(
    embedded, description, tmp_path, monkeypatch, unavailable
):
    if not importlib.util.find_spec("openapi_python_client"):
        unavailable("openapi-python-client is not installed.")
    (tmp_path / "config.json").write_text('{"post_hooks": []}')
    options = ["--url", f"{embedded.url}/openapi.json", "--meta", "none", "--config", "config.json"]
    command = [
        sys.executable,
        "-m",
        "openapi_python_client",
        "generate",
        *options,
        "--output-path",
        "generated",
    ]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    problems = [line for line in (done.stdout + done.stderr).splitlines() if line.strip()]
    assert not [line for line in problems if "Unable" in line or "will not be generated" in line], problems
    monkeypatch.syspath_prepend(tmp_path)
    operations = {
        spec["operationId"]: importlib.import_module(f"generated.api.{spec['tags'][0]}.{spec['operationId']}")
        for path in description["paths"].values()
        for spec in path.values()
    }
    types, client = (
        importlib.import_module("generated.models"),
        importlib.import_module("generated").Client(embedded.url),
    )

    def call(operation, *path, **rest):
        answer = operations[operation].sync_detailed(*path, client=client, **rest)
        assert answer.status_code < 300, answer.content
        return answer.parsed

    pool, items = "generated", blobs(30)
    settings = {"classes": ["a", "b", "c"], "goal": {"kind": "find", "class": "a"}}
    assert call("put_pool", pool, body=types.PoolIn.from_dict(settings)).goal["class"] == "a"
    call("post_snapshot", pool, body=types.SnapshotIn.from_dict({"items": items}))
    assert call("next_items", pool=pool, annotator="annotator-1", wait=60).data
    labels = [{"id": item["id"], "label": "abc"[n % 3]} for n, item in enumerate(items[:12])]
    call("post_labels", pool, body=types.LabelsIn.from_dict({"labels": labels}))
    assert call("get_goal", pool).state
    job = call("train_model", pool, body=types.ModelIn())
    assert call("get_job", job.id, wait=60).state == "succeeded"
    assert call("promote_model", pool, call("list_models", pool).data[0].version).live
    answer = call("predict", pool, body=types.PredictIn.from_dict({"items": items[-3:]}))
    assert [one.label for one in answer.data] == ["a", "b", "c"]
