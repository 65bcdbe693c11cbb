"""The examples of docs/tasks.md run, and print what their comments say."""

import re
from pathlib import Path

import pytest

PAGE = Path(__file__).parents[2] / "docs/tasks.md"
SECTIONS = dict(re.findall(r"^## (.+?)\n(.*?)(?=^## |\Z)", PAGE.read_text("utf-8"), re.M | re.S))


@pytest.mark.parametrize(
    "heading", ["Detection", "Segmentation", "Tokens", "Multi-label", "Regression", "Domain adaptation"]
)
def test_example(heading, embedded, monkeypatch, capsys):
    [code] = re.findall(r"```python\n(.*?)```", SECTIONS[heading], re.S)
    monkeypatch.setenv("NEXTPICK_URL", embedded.url)
    exec(code, {})
    assert set(capsys.readouterr().out.splitlines()) == set(re.findall(r"print\(.*\)  # (.*)", code))
