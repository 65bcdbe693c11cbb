"""Generated requests, valid and not, against the whole OpenAPI description."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.deployment import Deployment
from tests.support.openapi import example_pool, operations

EXAMPLES = os.environ.get("FUZZ_EXAMPLES", "8")
CHECKS = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
AWKWARD = {
    "NUL": '"a\\u0000b"',
    "lone surrogate": '"\\ud800"',
    "huge integer": str(10**40),
    "huge float": "1e999",
    "NaN": "NaN",
    "object": '{"\\u0000": [1e999]}',
}


@pytest.fixture(scope="module", params=["sqlite", "postgres"])
def own_service(request, tmp_path_factory):
    """Generated jobs and deletions must not get in the way of other tests."""
    postgres = request.getfixturevalue("postgres") if request.param == "postgres" else None
    with Deployment(tmp_path_factory.mktemp("fuzzed"), postgres) as deployment:
        yield deployment


def with_one_value_replaced(value, text):
    """JSON texts, each with `text` in the place of another part of `value`."""
    yield text
    if isinstance(value, dict | list):
        for place in value if isinstance(value, dict) else range(min(1, len(value))):
            marked = value.copy()
            marked[place] = "<here>"
            for part in with_one_value_replaced(value[place], text):
                yield json.dumps(marked).replace('"<here>"', part)


@pytest.mark.slow
def test_awkward_values_anywhere_get_no_server_error(own_service):
    with own_service.client() as http:
        described = operations(http)
        ids = example_pool(http, described)
        for name, operation in described.items():
            request = operation.request(**ids)
            body, headers = request.pop("json"), {"Content-Type": "application/json"}
            fields = operation.body_fields()
            for text in AWKWARD.values() if body else ():
                extended = (body | {field: "<here>"} for field in fields - body.keys())
                bodies = [json.dumps(more).replace('"<here>"', text) for more in extended]
                for content in [*with_one_value_replaced(body, text), *bodies]:
                    answer = http.request(**request, content=content, headers=headers)
                    assert answer.status_code < 500, f"{name} {content}"
            for parameter in operation.spec.get("parameters", ()):
                for text in (
                    ("a%00b", "%ED%A0%80", str(10**40), "1e999") if parameter["in"] == "query" else ()
                ):
                    query = request["params"] | {parameter["name"]: text}
                    url = f"{request['url']}?{'&'.join(f'{key}={value}' for key, value in query.items())}"
                    answer = http.request(request["method"], url, json=body)
                    assert answer.status_code < 500, f"{name} {url}"
        # What was accepted must not break later reads either.
        for name, operation in described.items():
            if operation.method == "GET":
                assert http.request(**operation.request(**ids)).status_code < 500, name


@pytest.mark.slow
def test_schemathesis_finds_nothing(own_service, tmp_path):
    with own_service.client() as http:
        ids = example_pool(http, operations(http))
    # With a pool and a job that exist and stay, requests get past the first lookup.
    (tmp_path / "schemathesis.toml").write_text(
        f"""
[parameters]
"path.pool" = "tickets"
"query.pool" = "tickets"
"path.id" = "{ids["id"]}"
"query.wait" = 0

[[operations]]
include-name = "DELETE /pools/{{pool}}"
parameters = {{ "path.pool" = "absent" }}

# An admin's key would close the service to every later request.
[[operations]]
include-name = "POST /keys"
parameters = {{ "body.pools" = ["tickets"] }}
"""
    )
    command = [Path(sys.executable).with_name("schemathesis"), "run", f"{own_service.url}/openapi.json"]
    options = ["--checks", CHECKS, "--phases", "examples,fuzzing", "--max-examples", EXAMPLES, "--seed", "0"]
    options += ["--generation-database", "none", "--suppress-health-check", "all", "--request-timeout", "100"]
    run = subprocess.run([*command, *options], capture_output=True, text=True, cwd=tmp_path)
    assert run.returncode == 0, run.stdout[-8000:]
