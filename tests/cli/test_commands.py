import socket
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import pytest

from nextpick_tools.cli import labels as label_commands
from tests.support.api import blobs


@pytest.fixture
def filled(client, pool):
    client.put_pool(pool, classes=["a", "b", "c"], auto_select=False, batch_size=5)
    client.upload(pool, blobs(30))
    return pool


def labels(client, pool):
    return {label.id: (label.label, *label.annotators) for label in client.labels(pool)}


def test_pools_and_classes(nextpick, client, pool):
    nextpick("pools", "create", pool, "--classes", "a, b,c", "--strategy", "dw-mala", "--param", "alpha=0.25")
    (found,) = nextpick("pools", "update", pool, "--no-auto-select", "--json").objects()
    assert (found["classes"], found["params"], found["auto_select"]) == (
        ["a", "b", "c"],
        {"alpha": 0.25},
        False,
    )
    nextpick("pools", "update", pool, "--set", "colour=red", fails="Unknown field 'colour'")
    client.upload(pool, [{"id": name, "label": name} for name in "abc"])
    nextpick("classes", "add", "d", "-p", pool)
    nextpick("classes", "rename", "a", "b", "-p", pool, fails="classes merge")
    nextpick("classes", "rename", "a", "first", "-p", pool)
    nextpick("classes", "merge", "b", "c", "--into", "bc", "-p", pool)
    assert sorted(nextpick("classes", "list", "-p", pool).rows()) == [["bc", "2"], ["d", "0"], ["first", "1"]]
    assert [pool, "classification", "dw-mala", "3", "3", "0", "-"] in nextpick("pools", "list").rows()
    assert ["counts.items", "3"] in nextpick("pools", "show", pool).rows()
    nextpick("pools", "delete", pool, fails="3 labels for good? Add --yes")
    nextpick("pools", "delete", pool, "--yes")
    nextpick("pools", "show", pool, fails=pool)


def test_jobs(nextpick, filled):
    assert "`nextpick jobs run`" in nextpick("next", "-p", filled).err
    run = nextpick("jobs", "run", "-p", filled, "--strategy", "random", "-k", 3)
    (job,) = nextpick("jobs", "list", "-p", filled, "--since", "2020-01-01", "--json").objects()
    assert nextpick("jobs", "results", job["id"]).out == run.out
    assert len(run.out.splitlines()) == 4
    assert ["state", "succeeded"] in nextpick("jobs", "show", job["id"]).rows()
    assert ["random", "run", "1"] in [row[:3] for row in nextpick("timings", "-p", filled).rows()]
    assert len(nextpick("workers").rows()) == 1
    waiting = nextpick("jobs", "run", "-p", filled, "--queue", "nobody", "--no-wait").out.strip()
    nextpick("jobs", "wait", waiting, "--timeout", 0, fails="has not ended")
    nextpick("jobs", "cancel", waiting)
    nextpick("jobs", "wait", waiting, fails="cancelled")
    nextpick("jobs", "run", "-p", filled, "--strategy", "score", fails="No item has a score")


def test_items_are_leased_skipped_and_released(nextpick, client, filled):
    first, second, *_ = (pick.id for pick in client.select(filled))
    assert [row[1] for row in nextpick("next", "-p", filled, "-a", "ann", "-k", 2).rows()] == [first, second]
    nextpick("skip", first, "-p", filled, "-a", "ann")
    nextpick("release", second, "-p", filled, "-a", "ann")
    assert client.pool(filled).counts.leased == 0
    assert client.next(filled, "ann").data[0].id == second


def test_labels_from_a_file_add_and_correct(nextpick, client, filled, monkeypatch):
    Path("labels.csv").write_text("ID;Class;Annotator\ni0;a;ann\ni1;;\ni2;b;\n")
    nextpick("labels", "add", "labels.csv", "-p", filled, fails="--label-column")
    nextpick("labels", "add", "labels.csv", "-p", filled, "--label-column", "class", "-a", "bob")
    assert labels(client, filled) == {"i0": ("a", "ann"), "i2": ("b", "bob")}
    nextpick("labels", "set", "i0", "c", "-p", filled)
    nextpick("labels", "retract", "i2", "-p", filled)
    assert [row[:2] for row in nextpick("labels", "list", "-p", filled).rows()] == [["i0", "c"]]
    assert [row[3] for row in nextpick("labels", "history", "-p", filled, "--id", "i0").rows()] == ["a", "c"]
    monkeypatch.setattr(label_commands, "IDS_PER_WRITE", 2)
    Path("more.csv").write_text("id,label\ni5,a\ni6,a\ni7,a\nabsent,a\n")
    nextpick("labels", "add", "more.csv", "-p", filled, fails="The first 2 labels are in")
    assert labels(client, filled).keys() == {"i0", "i5", "i6"}


def test_an_export_added_again_makes_no_new_votes(nextpick, client, filled):
    client.update_pool(filled, labels_per_item=2)
    client.add_labels(filled, {"i0": "a", "i1": "a"}, "ann")
    client.add_labels(filled, {"i0": "b"}, "bob")
    client.settle(filled, {"i1": "c"})
    nextpick("export", "-p", filled, "-o", "out.csv")
    history = list(client.label_history(filled))
    assert "2 stood already" in nextpick("labels", "add", "out.csv", "-p", filled).err
    Path("edited.csv").write_text("id,label,annotator\ni2,a,ann\ni0,c,ann; bob\n")
    nextpick("labels", "add", "edited.csv", "-p", filled, fails="nextpick settle")
    assert list(client.label_history(filled)) == history
    Path("elsewhere.csv").write_text("id,label,annotator\ni3,c,ann; bob\n")
    nextpick("labels", "add", "elsewhere.csv", "-p", filled)
    assert labels(client, filled)["i3"] == ("c",)


@pytest.mark.parametrize(
    ("task", "cell", "label"), [("regression", "1.5", 1.5), ("multilabel", '["a"]', ["a"])]
)
def test_a_cell_is_read_as_the_pools_task_needs(nextpick, client, pool, task, cell, label):
    client.put_pool(pool, task=task, auto_select=False)
    client.upload(pool, blobs(1))
    Path("labels.tsv").write_text(f"id\tlabel\ni0\t{cell}\n")
    nextpick("labels", "add", "labels.tsv", "-p", pool)
    assert labels(client, pool) == {"i0": (label,)}


def test_erasing_needs_a_yes(nextpick, client, filled):
    Path("ids.txt").write_bytes(b"\xef\xbb\xbfi1\r\ni2\r\n\r\nabsent\r\n")
    nextpick("erase", "i0", "--file", "ids.txt", "-p", filled, fails="Erase 4 items")
    assert client.pool(filled).counts.items == 30
    assert "did not have 1" in nextpick("erase", "i0", "--file", "ids.txt", "-p", filled, "--yes").err
    assert nextpick("items", "-p", filled, "--limit", 1).rows()[0][0] == "i3"


def test_users_text_cannot_steer_the_terminal(nextpick, client, pool):
    client.put_pool(pool, auto_select=False, embedder=None)
    client.upload(pool, [{"id": "[/b]\x1b[2J", "text": "one\ntwo"}])
    assert nextpick("items", "-p", pool).rows() == [[r"[/b]\x1b[2J", "-", r"one\ntwo"]]


def test_a_missing_service_is_named_at_once(nextpick):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        nextpick(
            "pools", "list", "--url", f"http://127.0.0.1:{unused.getsockname()[1]}", fails="nextpick serve"
        )


def test_strategies_need_no_service(nextpick):
    assert "dw-mala" in [row[0] for row in nextpick("strategies").rows()]
    assert "\nalpha " in nextpick("strategies", "dw-mala").out
    nextpick("strategies", "best", fails="Choose from")


def test_help_loads_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "nextpick", "--help"]
    shown = subprocess.run(command, capture_output=True, text=True, check=True)
    loaded = {line.rpartition("|")[2].strip() for line in shown.stderr.splitlines()}
    assert "typer" in loaded
    assert not loaded & {"torch", "sklearn", "pyarrow", "sqlalchemy", "fastapi", "httpx"}


def test_the_version_is_the_installed_one(nextpick):
    assert nextpick("--version").out == f"nextpick {version('nextpick')}\n"
