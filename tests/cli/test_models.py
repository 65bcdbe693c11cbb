import csv
from pathlib import Path

from nextpick import load


def test_from_suggestions_to_an_exported_model(nextpick, client, pool, points):
    nextpick("upload", points, "-p", pool)
    nextpick("model", "predict", points, "-p", pool, fails="no model yet")
    rows = "".join(f"{n:03},{['NA', '=b', 'c'][n % 3]},0.9\n" for n in range(30))
    Path("guesses.csv").write_text(f"id,label,Confidence\n{rows}")
    assert (
        "30 suggestions" in nextpick("suggestions", "add", "guesses.csv", "-p", pool, "--source", "llm").err
    )
    assert "Trained model 1 on 2 labels" in nextpick("model", "train", "-p", pool).err
    assert nextpick("model", "list", "-p", pool).rows()[0][:2] == ["1", "2"]
    found = list(csv.DictReader(nextpick("model", "predict", points, "-p", pool).out.splitlines()))
    assert [(row["id"], row["label"]) for row in found[:3]] == [("000", "NA"), ("001", "'=b"), ("002", "c")]
    nextpick("model", "export", "-p", pool, "-o", "exported")
    assert load("exported").predict([{"x": 200, "y": 0}]) == ["c"]
    assert "llm" in nextpick("report", "-p", pool).out
    assert "30 suggestions" in nextpick("suggestions", "remove", "-p", pool, "--source", "llm").err


def test_a_confidence_in_percent_is_refused(nextpick, client, pool, points):
    nextpick("upload", points, "-p", pool)
    Path("guesses.csv").write_text("id,label,confidence\n001,b,90\n")
    nextpick("suggestions", "add", "guesses.csv", "-p", pool, "--source", "llm", fails="from 0 to 1")
