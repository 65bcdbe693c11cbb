"""A program that follows the last release's manual keeps working."""

from pathlib import Path

import pytest

from tests.support import manual

RELEASED = Path(__file__).with_name("manual") / "0.2.0.md"

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    "heading",
    [
        pytest.param("Quick start", marks=pytest.mark.models),
        pytest.param("A ticket router", marks=pytest.mark.models),
        "Finishing a data set",
        "Finding a rare class",
        "Your own model in the loop",
        "One round with curl",
    ],
)
def test_an_example_runs_and_prints_what_it_says(heading, start_service, tmp_path, monkeypatch):
    url = start_service().url
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("NEXTPICK_URL", url)
    (tmp_path / "examples").symlink_to(manual.ROOT / "examples")
    blocks = manual.blocks(RELEASED, heading)
    assert blocks
    if {language for language, _ in blocks} == {"sh"}:
        # Later blocks use the variables of earlier ones.
        blocks = [("sh", "".join(code for _, code in blocks))]
    for language, code in blocks:
        manual.run(language, code, url, no_proxy="127.0.0.1")


def test_the_notebook_ends_in_an_exported_model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ((_, code),) = manual.blocks(RELEASED, "In a notebook")
    names = {}
    exec(code, names)
    assert len(names["nextpick"].load("wine-model").predict(names["frame"].head())) == 5
