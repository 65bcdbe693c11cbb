import io
from pathlib import Path

import pytest

from tests.support.deployment import Deployment


def test_one_command_makes_a_ranked_pool(nextpick, client, pool, points):
    outcome = nextpick("upload", points, "--pool", pool, "-k", 4, "--set", "max_skips=5")
    assert outcome.out == ""
    assert f"Uploaded 30 items to {pool}: 30 new, 2 labelled by the file.\n" in outcome.err
    found = client.pool(pool)
    assert (found.ranking.depth, found.max_skips, found.classes) == (4, 5, ["NA"])
    Path("two.csv").write_text("id,x,y\n001,1,1\nnew,2,0\n")
    (snapshot,) = nextpick("upload", "two.csv", "-p", pool, "--replace", "--json").objects()
    assert (snapshot["added"], snapshot["removed"]) == (1, 29)
    assert {item.id for item in client.next(pool, limit=9).data} == {"001", "new"}


def test_raw_texts_are_embedded_and_ranked_behind_a_key(nextpick, tmp_path, monkeypatch):
    model = pytest.importorskip("tests.embedding.tiny").text_model(tmp_path / "model", 8)
    Path("texts.csv").write_text(
        "text,source\n" + "".join(f"text {n},web\n" for n in range(20)) + '" ",web\n'
    )
    with Deployment(tmp_path, embedders=model, admin_key="a long secret") as service:
        command = ["upload", "texts.csv", "--pool", "texts", "--embedder", model, "--url", service.url]
        nextpick(*command, fails="Set NEXTPICK_API_KEY")
        monkeypatch.setenv("NEXTPICK_API_KEY", "a long secret")
        outcome = nextpick(*command)
    assert "Item '20'" in outcome.err
    assert "Ranked 20 items with auto" in outcome.err


def test_a_refused_file_leaves_no_new_pool_and_keeps_an_old_one(nextpick, client, pool):
    Path("twice.csv").write_text("id,x\na,1\na,2\n")
    for source, cause in (("twice.csv", "'a'"), ("absent.csv", "No such file")):
        nextpick("upload", source, "--pool", pool, fails=cause)
        assert pool not in [each.name for each in client.pools()]
    client.put_pool(pool)
    nextpick("upload", "twice.csv", "--pool", pool, fails="'a'")
    assert client.pool(pool).version == 0


def test_another_files_rows_do_not_take_over_numbered_items(nextpick, client, pool):
    flags = ["--pool", pool, "--embedder", "none", "--no-auto-select"]
    Path("first.csv").write_text("text,label\nred,warm\nblue,\n")
    Path("longer.csv").write_text("text\nred\nblue\ngreen\n")
    Path("other.csv").write_text("text\nice\n")
    Path("numbers.csv").write_text("x,y\n1,2\n3,4\n5,7\n")
    nextpick("upload", "first.csv", *flags)
    nextpick("upload", "longer.csv", *flags)
    nextpick("upload", "other.csv", *flags, "--number-rows", fails="--changed relabel")
    nextpick("upload", "other.csv", *flags)
    nextpick("upload", "numbers.csv", *flags, fails="--number-rows")
    texts = {item.id: item.data["text"] for item in client.items(pool)}
    assert texts == {"0": "red", "1": "blue", "2": "green", "upload-3-0": "ice"}
    nextpick("upload", "numbers.csv", *flags, "--number-rows")
    assert next(client.items(pool)).metadata == {"x": 1, "y": 2}


def test_texts_under_another_heading_do_not_go_unnoticed(nextpick, client, pool):
    rows = "".join(f"{1000 + n},north shop,my card has not come in {n} days\n" for n in range(9))
    Path("tickets.csv").write_text(f"Ticket No,Shop,Message\n{rows}")
    Path("shops.csv").write_text("Size,Shop\n1,north shop\n2,south shop\n")
    for name in ("tickets", "shops"):
        for command in (["select", "-k", 1], ["upload", "--pool", f"{pool}-{name}", "--no-wait"]):
            notes = [line for line in nextpick(*command, f"{name}.csv").err.splitlines() if "--text" in line]
            assert ["the text: Message" in line for line in notes] == [True] * (name == "tickets")


def test_the_command_asks_before_it_replaces_an_item(nextpick, client, pool, monkeypatch):
    flags = ["--pool", pool, "--embedder", "none", "--no-auto-select"]
    for name, text in (("first", "My parcel is late"), ("second", "A lovely film")):
        Path(f"{name}.csv").write_text(f"id,text\n1,{text}\n")
    nextpick("upload", "first.csv", *flags)
    nextpick("upload", "second.csv", *flags, fails="--changed relabel")
    client.add_labels(pool, {"1": "shipping"})
    monkeypatch.setattr("sys.stdin", answers := io.StringIO("y\n"))
    answers.isatty = lambda: True
    assert "end the labels of 1" in nextpick("upload", "second.csv", *flags).err
    assert [(item.data["text"], item.label) for item in client.items(pool)] == [("A lovely film", None)]


def test_a_second_key_for_one_annotator_needs_a_word(nextpick):
    command = ["keys", "create", "A", "--scope", "annotate"]
    nextpick(*command)
    nextpick(*command, fails="--same-person")
    nextpick(*command, "--same-person")
    nextpick(*command, "--any-annotator")
    assert [row[-1] for row in nextpick("keys", "list").rows()] == ["A", "A", "*"]
