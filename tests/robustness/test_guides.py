"""The guides, from the page's own code blocks. The one for Label Studio is beside that program's tests."""

import csv
from collections import Counter

import pytest
from sklearn.datasets import load_digits

import nextpick
from tests.support import manual


@pytest.fixture
def follow(embedded, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("NEXTPICK_URL", embedded.url)
    (tmp_path / "examples").symlink_to(manual.ROOT / "examples")

    def guide(heading):
        found = manual.blocks("guides.md", heading)
        assert any("print(" in code for _, code in found)
        for language, code in found:
            manual.run(language, code, embedded.url)

    return guide


@pytest.mark.models
def test_a_ticket_router(follow):
    follow("A ticket router")


def test_finishing_a_data_set(follow, tmp_path):
    follow("Finishing a data set")
    truth = load_digits(n_class=4).target
    rows = list(csv.DictReader((tmp_path / "forms.csv").read_text("utf-8-sig").splitlines()))
    assert len(rows) == len(truth)
    assert Counter(row["source"] for row in rows)["machine"] > len(rows) / 2
    assert sum(int(row["label"]) != truth[int(row["id"])] for row in rows) <= 0.05 * len(rows)


def test_finding_a_rare_class(follow):
    follow("Finding a rare class")


def test_your_own_model_in_the_loop(follow):
    follow("Your own model in the loop")


def test_the_notebook(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ((_, code),) = manual.blocks("notebook.md", "In a notebook")
    names = {}
    exec(code, names)
    assert len(nextpick.load("wine-model").predict(names["frame"].head().to_dict("records"))) == 5
