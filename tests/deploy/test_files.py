"""What can be known of the deployment's files without a container engine."""

import re
import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from typer.testing import CliRunner

from nextpick_server.core.errors import SetupError
from nextpick_server.core.settings import Settings
from nextpick_tools.cli.main import app
from tests.deploy.stack import EXAMPLE, ROOT, SECRETS, SERVICES
from tests.support.servers import free_port

COMPOSE = (ROOT / "docker-compose.yml").read_text()
DOCKERFILE = (ROOT / "Dockerfile").read_text()


def test_there_is_no_default_password():
    uses = re.findall(r"\$\{(\w+)(:?.)", COMPOSE)
    assert {name for name, _ in uses} == EXAMPLE.keys()
    assert {(name, EXAMPLE[name], form) for name, form in uses if name in SECRETS} == {
        (name, "", ":?") for name in SECRETS
    }


def test_only_the_api_is_published_and_by_default_on_loopback():
    published = {name: service["ports"] for name, service in SERVICES.items() if "ports" in service}
    assert published == {"api": ["${API_ADDRESS:-127.0.0.1:8000}:8000"]}
    assert not any("network_mode" in service for service in SERVICES.values())


def test_every_service_that_stays_up_has_a_health_check():
    assert [name for name, service in SERVICES.items() if "healthcheck" not in service] == ["migrate"]


def test_downloaded_models_outlast_the_workers_and_each_image_gets_every_argument():
    workers = [service for service in SERVICES.values() if "worker" in service.get("command", ())]
    assert len(workers) == 2
    for service in workers:
        assert "models:/data/.cache/huggingface" in service["volumes"]
        assert list(service["build"]["args"]) == re.findall(r"^ARG (\w+)", DOCKERFILE, re.M)


@pytest.mark.parametrize(("name", "broken"), [("typer", "0.15.3"), ("pillow", "11.2.1")])
def test_versions_known_not_to_work_are_ruled_out(name, broken):
    """That typer crashes in --help beside a current click, and that Pillow reads no AVIF."""
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    (requirement,) = (found for found in map(Requirement, listed) if found.name == name)
    assert broken not in requirement.specifier


def test_the_image_is_built_from_files_that_are_there_and_does_not_run_as_root():
    copied = {
        name for names in re.findall(r"^COPY ([^-].*) \S+$", DOCKERFILE, re.M) for name in names.split()
    }
    assert copied == set(re.findall(r"^!(.+)$", (ROOT / ".dockerignore").read_text(), re.M))
    assert [name for name in copied if not (ROOT / name).exists()] == []
    packages = re.findall(r'^    "(\w+)/nextpick\w*",$', (ROOT / "pyproject.toml").read_text(), re.M)
    assert packages
    assert set(packages) <= copied
    assert int(re.findall(r"^USER (\d+)$", DOCKERFILE.rpartition("\nFROM ")[2], re.M)[-1]) > 0


def test_the_manual_lists_every_setting_with_its_default():
    fields = Settings.model_fields
    table = re.findall(r"^\| `NEXTPICK_(\w+)` \| (.*?) ?\|", (ROOT / "docs/deployment.md").read_text(), re.M)
    listed = {name.lower(): default for name, default in table}
    assert listed.keys() == fields.keys()
    for name, field in fields.items():
        default = field.get_default(call_default_factory=True)
        if isinstance(default, int | float | str | Path) and default != "":
            assert listed[name].startswith(f"`{str(default).lower()}`"), name


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("DATABASE_URL", "postgresql://user:hunter2hunter2@127.0.0.1:{closed}/db"),
        ("DATABASE_URL", "postgresql://user:a@hunter2@127.0.0.1:{closed}/db"),
        ("DATABASE_URL", "postgresql://user:hunter2"),
        ("DATABASE_URL", "mysql://user:hunter2@127.0.0.1:{closed}/db"),
        ("REDIS_URL", "redis://:hunter2/a@127.0.0.1:{closed}/0"),
        ("REDIS_URL", "hunter2@127.0.0.1"),
        ("ADMIN_KEY", "hunter2"),
        ("LOG_LEVEL", "hunter2"),
    ],
)
def test_a_bad_setting_is_refused_without_its_secret(name, value, tmp_path, monkeypatch):
    monkeypatch.setattr("nextpick_server.core.logs.configure", lambda level: None)
    environment = {f"NEXTPICK_{name}": value.format(closed=free_port())}
    result = CliRunner().invoke(app, ["worker", "--data-dir", str(tmp_path)], env=environment)
    assert isinstance(result.exception, SetupError)
    assert "hunter2" not in f"{result.exception}{result.output}"


def test_a_log_level_may_be_in_capitals(monkeypatch):
    monkeypatch.setenv("NEXTPICK_LOG_LEVEL", "WARNING")
    assert Settings().log_level == "warning"
