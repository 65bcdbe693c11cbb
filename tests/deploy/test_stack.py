"""One run of the compose file's commands, and all that an operator sees of it."""

import json
import os
import re
import time
from types import SimpleNamespace

import httpx
import pytest
import yaml
from prometheus_client.parser import text_string_to_metric_families
from standardwebhooks import Webhook

from tests.deploy.stack import ROOT, SECRETS, Stack
from tests.support.api import ApiPool, blobs, ok, refused
from tests.support.receiver import Receiver
from tests.support.servers import wait_until


@pytest.fixture(scope="module")
def seen(tmp_path_factory, postgres):
    """A day in the life of the stack: a job, a webhook that fails once, refusals, an outage and the end."""
    with (
        Receiver() as receiver,
        Stack(tmp_path_factory.mktemp("stack"), webhook_hosts=receiver.host, log_level="debug") as stack,
    ):
        seen = SimpleNamespace(stack=stack, receiver=receiver, answers=[])
        stack.up()
        with httpx.Client(
            base_url=stack.url,
            headers={"Authorization": f"Bearer {stack.variables['NEXTPICK_ADMIN_KEY']}"},
            timeout=120,
            trust_env=False,
            event_hooks={"response": [seen.answers.append]},
        ) as http:
            _work(seen, http)
            _go_wrong(seen, http)
        yield seen


def _work(seen, http):
    receiver, pool = seen.receiver, ApiPool(http)
    receiver.answer = lambda _: (503 if len(receiver.deliveries) == 1 else 200, {})
    ok(http.put(f"{pool.path}/webhook", json=receiver.webhook))
    pool.upload(blobs(20))
    request = {"pool": pool.name, "strategy": "random", "batch_size": 3}
    seen.job = pool.finish(ok(http.post("/jobs", json=request, headers={"X-Request-Id": "trace-1"})))
    seen.handed_out = pool.take("someone", 3)
    wait_until(lambda: pool.get("/webhook")["delivered"], "the webhook's second try")
    seen.metrics, seen.pool = http.get("/metrics").text, pool


def _go_wrong(seen, http):
    stack, receiver, path = seen.stack, seen.receiver, f"{seen.pool.path}/webhook"
    with Receiver() as unlisted:
        seen.unlisted = http.put(path, json=receiver.webhook | {"url": f"{unlisted.url}/{receiver.token}"})
    refused(http.put(path, json=receiver.webhook | {"secret": f"{receiver.secret}!"}), 422, "invalid_request")
    mistyped = {"Authorization": f"{http.headers['authorization']}x"}
    refused(http.get("/pools", headers=mistyped), 401, "invalid_key")
    stack.processes["redis"].kill()
    wait_until(lambda: ok(http.get("/readyz"))["queue"] == "down", "Redis to be missed")
    stack.postgres.stop()
    refused(http.get("/pools"), 503, "database_unavailable")
    seen.healthy_in_outage = [name for name in ("postgres", "redis", "api") if stack.is_healthy(name)]
    for name in ("api", "worker"):
        stack.processes[name].terminate()
    seen.statuses = [stack.processes[name].wait() for name in ("api", "worker")]
    seen.log = stack.log.read_text()


def test_the_commands_give_a_service_that_ranks_and_that_stops_cleanly(seen):
    assert (seen.job["state"], len(seen.handed_out)) == ("succeeded", 3)
    assert seen.statuses == [0, 0]


def test_the_health_checks_can_fail(seen):
    assert seen.healthy_in_outage == []
    a_minute_ago = time.time() - 60
    os.utime(seen.stack.folder / "worker/worker-alive", (a_minute_ago, a_minute_ago))
    assert not seen.stack.is_healthy("worker")


def test_a_webhook_is_signed_and_retried_and_only_for_listed_hosts(seen):
    first, second = seen.receiver.deliveries
    assert (first.headers["webhook-id"], first.body) == (second.headers["webhook-id"], second.body)
    message = Webhook(seen.receiver.secret).verify(second.body, second.headers)
    assert (message["type"], message["timestamp"]) == ("job.succeeded", seen.job["finished_at"])
    assert message["data"].items() <= seen.job.items()
    refused(seen.unlisted, 422, "host_not_allowed")


def test_logs_are_json_and_lead_from_a_request_to_its_job(seen):
    lines = [json.loads(line) for line in seen.log.splitlines()]
    traced = {line["message"]: line for line in lines if line.get("request_id") == "trace-1"}
    assert (traced["request"]["path"], traced["request"]["status"]) == ("/jobs", 202)
    assert traced["The job succeeded."]["job_id"] == seen.job["id"]
    assert [line["job_id"] for line in lines if "webhook_id" in line] == [seen.job["id"]]
    logged = {line.get("request_id") for line in lines}
    assert {answer.headers["x-request-id"] for answer in seen.answers} <= logged


def test_no_secret_is_in_a_log_or_an_answer(seen):
    secrets = [seen.stack.variables[name] for name in SECRETS]
    secrets += [seen.receiver.token, seen.receiver.secret.removeprefix("whsec_")]
    shown = seen.log + "".join(f"{answer.headers}{answer.text}" for answer in seen.answers)
    assert all(trouble in seen.log for trouble in ("Redis cannot", "database is unavailable", "A webhook"))
    assert [secret for secret in secrets if secret[:16] in shown] == []


def _expressions():
    dashboard = json.loads((ROOT / "deploy/grafana-dashboard.json").read_text())
    (group,) = yaml.safe_load((ROOT / "deploy/alerts.yml").read_text())["groups"]
    return [
        *(target["expr"] for panel in dashboard["panels"] for target in panel["targets"]),
        *(variable["query"] for variable in dashboard["templating"]["list"] if variable["type"] == "query"),
        *(rule["expr"] for rule in group["rules"]),
    ]


def test_every_metric_and_label_in_the_dashboard_and_the_alerts_exists(seen):
    labels = {"up": {"job"}}
    for family in text_string_to_metric_families(seen.metrics):
        labels |= {sample.name: set(sample.labels) for sample in family.samples}
    for expression in _expressions():
        selectors = re.findall(r'\b(nextpick_\w+|up)(\{(?:[^"}]|"[^"]*")*})?', expression)
        assert selectors, expression
        for name, matchers in selectors:
            assert name in labels, expression
            assert set(re.findall(r'(\w+)[=!~]+"', matchers)) <= labels[name], expression
        grouped = {
            name for names in re.findall(r"\bby \(([^)]*)\)", expression) for name in names.split(", ")
        }
        assert grouped <= set().union(*(labels[name] for name, _ in selectors)), expression


def test_the_manual_lists_every_metric(seen):
    served = {family.name for family in text_string_to_metric_families(seen.metrics)}
    listed = re.findall(
        r"^\| `(nextpick_\w+?)(?:_total)?`", (ROOT / "docs/operations.md").read_text(), re.MULTILINE
    )
    assert {name for name in served if not name.endswith("_created")} == set(listed)
