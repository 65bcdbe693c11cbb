"""The guide, from the page's own code blocks. A mock that is wrong on one ticket in twenty is the model."""

import csv
import json
from pathlib import Path

import pytest

from tests.llm.mock import completion
from tests.support import manual

TEAMS = ["billing", "shipping", "account"]


@pytest.mark.models
def test_from_a_csv_to_a_certified_data_set(embedded, mock, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("NEXTPICK_URL", embedded.url)

    def answer(request):
        number = int(request.text.removesuffix(".").rpartition("-")[2])
        slips = number % 20 == 0
        return completion(json.dumps({"label": TEAMS[(number + slips) % 3]}), 0.6 if slips else 0.95)

    mock.answer = answer
    for language, code in manual.blocks("llm.md", "From a CSV to a certified data set"):
        manual.run(language, code, embedded.url, MODEL="mock")
    rows = list(csv.DictReader(Path("inbox-labelled.csv").read_text("utf-8-sig").splitlines()))
    assert len(rows) == len(mock.requests) == 400
    assert "Refunds are billing." in mock.requests[0].body["messages"][0]["content"]
    assert sum(row["source"] == "machine" for row in rows) > 200
    assert sum(row["label"] != TEAMS[int(row["id"][2:]) % 3] for row in rows) <= 20
