"""The quick form of the fault runs."""

import json
import subprocess
import sys
from pathlib import Path

from tests.faults import faults


def run(*arguments):
    command = [sys.executable, "-m", "tests.faults", *arguments]
    result = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert result.stdout, result.stderr
    report = json.loads(result.stdout)
    checked = report["checked"]
    assert all(checked[what] for what in ("labels", "leases", "snapshots", "reads")), checked
    assert checked["jobs"]["succeeded"]
    return result.returncode, report


def test_production_survives_one_fault_of_each_kind(postgres):
    status, report = run("production", "--pgbouncer")
    assert (status, report["violations"]) == (0, [])
    assert report["checked"]["jobs run again"] >= 3
    assert len(report["faults"]) >= len(set(faults.PRODUCTION) - set(faults.NEED_ROOT))


def test_without_a_pooler_a_crash_of_postgres_is_answered_at_once(postgres):
    status, report = run("production", "--only", "restart-postgres")
    assert (status, report["violations"]) == (0, [])


def test_no_label_is_lost_when_a_standby_takes_over(postgres):
    status, report = run("replicated", "--only", "fail-over", "fail-over-in-a-partition", "--silence", "1")
    assert (status, report["violations"]) == (0, [])


def test_the_embedded_service_breaks_only_the_rule_whose_guard_is_taken_out(tmp_path, monkeypatch):
    # A run that fails keeps its folder.
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    status, report = run("embedded", "--only", "fill-data-disk", "kill-api", "--without", "lease-quota")
    assert status == 1
    assert {violation.partition(":")[0] for violation in report["violations"]} == {"leases"}
