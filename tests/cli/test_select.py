import csv
import json
import os
import signal
import tempfile
from pathlib import Path

import numpy as np
import pytest

from nextpick_tools.cli import one_off
from tests.formats.reading import read


def picked(outcome):
    header, *rows = csv.reader(outcome.out.splitlines())
    assert header == ["rank", "id", "score"]
    assert [int(row[0]) for row in rows] == list(range(1, len(rows) + 1))
    return [row[1] for row in rows]


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    (tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "scratch"))
    return tmp_path / "scratch"


def test_labelled_rows_count_as_covered(nextpick, points):
    ids = picked(nextpick("select", points, "-k", 2, "--strategy", "kcenter-greedy"))
    assert {int(item) % 3 for item in ids} == {1, 2}
    rest = nextpick("select", points, "-k", 100)
    assert sorted(picked(rest)) == [f"{n:03}" for n in range(30) if n not in (0, 3)]
    assert "Warning: Only 28 items" in rest.err


def test_a_batch_that_its_budget_ends_is_not_called_short(nextpick, points):
    outcome = nextpick("select", points, "-k", 20, "--param", "budget=3")
    assert len(picked(outcome)) == 3
    assert "Only" not in outcome.err


@pytest.mark.parametrize("strategy", ["random", "dw-mala"])
def test_the_seed_decides(nextpick, tmp_path, strategy):
    np.save(tmp_path / "vectors.npy", np.random.default_rng(0).normal(size=(60, 4)))
    first, again, other = (
        nextpick("select", "vectors.npy", "-k", 8, "--strategy", strategy, "--seed", seed).out
        for seed in (1, 1, 2)
    )
    assert first == again != other


def test_nothing_is_left_and_no_configured_database_is_used(nextpick, points, scratch, tmp_path, monkeypatch):
    monkeypatch.setenv("NEXTPICK_DATABASE_URL", f"sqlite:///{tmp_path / 'production.db'}")
    before = set(tmp_path.rglob("*"))
    nextpick("select", points, "-k", 1)
    assert set(tmp_path.rglob("*")) == before
    monkeypatch.setattr(one_off, "_run", lambda *_: os.kill(os.getpid(), signal.SIGTERM))
    with pytest.raises(AssertionError, match="143"):
        nextpick("select", points, "-k", 1)
    assert set(tmp_path.rglob("*")) == before


def test_flags_reach_the_reader_and_the_job(nextpick):
    Path("rows.txt").write_text("Export\nname|lang|score\nä|en|1,5\nb|en|2,5\nc|de|9\n", "cp1252")
    reading = ["--format", "csv", "--encoding", "cp1252", "--id-column", "name", "--header-row", 2]
    job = ["--strategy", "score", "--filter", '{"lang": "en"}']
    found = nextpick("select", "rows.txt", "-k", 2, *reading, *job, "--json").objects()
    assert [(pick["id"], pick["score"]) for pick in found] == [("b", 2.5), ("ä", 1.5)]


def test_a_detectors_results_are_ranked_by_their_boxes(nextpick):
    boxes = [
        {"image_id": image, "category_id": 1, "bbox": [0, 0, 5, 5], "score": score}
        for image, score in ((1, 0.99), (2, 0.5), (3, 0.01))
    ]
    Path("results.json").write_text(json.dumps(boxes))
    assert picked(
        nextpick("select", "results.json", "--format", "coco", "-k", 1, "--strategy", "entropy")
    ) == ["2"]


def test_raw_text_is_embedded(nextpick, tmp_path):
    tiny = pytest.importorskip("tests.embedding.tiny")
    model = tiny.text_model(tmp_path / "model", 8)
    Path("texts.csv").write_text('text,label\nsame,x\nsame,\nsame,\n" ",x\nsomething else 123,\n')
    outcome = nextpick("select", "texts.csv", "-k", 1, "--model", model, "--strategy", "kcenter-greedy")
    assert picked(outcome) == ["4"]
    assert "1 item could not be embedded" in outcome.err


def test_images_are_found_from_the_tables_folder(nextpick, tmp_path):
    tiny = pytest.importorskip("tests.embedding.tiny")
    model = tiny.image_model(tmp_path / "model")
    Path("set").mkdir()
    tiny.noise(0).save("set/a.png")
    Path("set/b.png").write_text("not an image")
    Path("set/list.csv").write_text("id,image\na.png,a.png\nb.png,b.png\n")
    for source in ("set", "set/list.csv"):
        outcome = nextpick("select", source, "-k", 2, "--model", model)
        assert picked(outcome) == ["a.png"]
        assert "Item 'b.png'" in outcome.err


@pytest.mark.parametrize(
    ("content", "flags", "cause"),
    [
        ("id,x\na,1\na,2\n", [], "'a'"),
        ("id,x,label\na,1,k\n", [], "Every item has a label"),
        ("id\na\n", [], "--text-column"),
        ("id,x\na,1\n", ["--strategy", "best"], "There is no strategy 'best'"),
        ("id,x\na,1\n", ["--param", "speed=3"], "no parameter 'speed'"),
        ("id,x\na,1\n", ["--param", "speed"], "NAME=VALUE"),
        ("id,x\na,1\n", ["--task", "audio"], "--task"),
        ("id,x\na,1\n", ["--filter", "[]"], "--filter"),
        ("id,x\na,1\n", ["--device", "cuda:99"], "no device cuda:99"),
        ("id,x\na,1\n", ["--strategy", "score"], "No item has a score"),
        ("", [], "empty"),
    ],
)
def test_bad_input_is_named(nextpick, scratch, content, flags, cause):
    Path("rows.csv").write_text(content)
    nextpick("select", "rows.csv", "-k", 1, *flags, fails=cause)
    assert not list(scratch.iterdir())


def test_an_id_is_no_formula_and_can_be_read_again(nextpick):
    ids = ["=1+1", "'@x", "-5", "'tis", 'a,"b"']
    Path("items.jsonl").write_text(
        "".join(f"{json.dumps({'id': i, 'score': -n})}\n" for n, i in enumerate(ids))
    )
    outcome = nextpick("select", "items.jsonl", "-k", 5, "--strategy", "score")
    assert picked(outcome) == ["'=1+1", "''@x", *ids[2:]]
    Path("picks.csv").write_text(outcome.out)
    assert [item["id"] for item in read(Path("picks.csv"))] == ids
