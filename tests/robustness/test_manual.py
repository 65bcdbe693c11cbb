import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.deployment import clean_environment

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def test_the_round_with_curl_works(embedded):
    with embedded.client() as http:
        http.delete("/pools/tickets")
    script = "".join(re.findall(r"```sh\n(.*?)```", (ROOT / "docs/api.md").read_text("utf-8"), re.S))
    environment = clean_environment(url=embedded.url) | {"no_proxy": "127.0.0.1"}
    run = subprocess.run(["bash", "-ec", script], env=environment, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout + run.stderr
    _, snapshot, leased, _, _, job, _, _, history = map(json.loads, run.stdout.splitlines())
    assert (snapshot["added"], len(leased["data"]), job["state"]) == (4, 2, "succeeded")
    assert [event["label"] for event in history["data"]] == ["billing"]


@pytest.mark.models
def test_the_quick_start_ends_in_a_model_that_routes_a_ticket(embedded, tmp_path):
    with embedded.client() as http:
        http.delete("/pools/tickets")
    (script,) = re.findall(r"```sh\n(nextpick upload.*?)```", PAGES[0].read_text("utf-8"), re.S)
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    environment = clean_environment(url=embedded.url) | {"PATH": path}
    run = subprocess.run(
        ["bash", "-ec", script], env=environment, cwd=tmp_path, capture_output=True, text=True
    )
    assert run.returncode == 0, run.stdout + run.stderr
    *_, served, loaded = run.stdout.splitlines()
    assert (served.split(",")[1], loaded) == ("billing", "['shipping']")


def anchors(page):
    headings = re.findall(r"^#+ (.+)", page.read_text("utf-8"), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_leads_somewhere():
    broken = []
    for page in PAGES:
        for path, anchor in re.findall(r"\]\((?!http)([^)#\s]*)#?([^)\s]*)\)", page.read_text("utf-8")):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {path}#{anchor}")
    assert broken == []


def test_the_readme_lists_every_page():
    assert [page.name for page in PAGES[1:] if f"docs/{page.name}" not in PAGES[0].read_text("utf-8")] == []
