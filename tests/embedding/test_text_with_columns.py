"""A text beside further columns keeps its encoder, and every way to predict takes the user's own names."""

import json

import pytest

import nextpick
from nextpick.client.errors import Invalid
from nextpick.formats.options import ReadOptions
from nextpick_server.core.settings import DEFAULT_EMBEDDERS
from tests.embedding.test_standalone import assert_as_served
from tests.support.in_process import InProcess


@pytest.fixture(scope="module")
def client(tmp_path_factory, models):
    with (
        InProcess(tmp_path_factory.mktemp("columns"), embedders=f"{models.folder}/*") as service,
        nextpick.Client(service.url) as client,
    ):
        yield client


def upload(client, pool, folder, numbers, **read):
    """The label is `urgent` for one channel, and else follows the body."""
    lines = ["Subject,Body,Channel,Topic"]
    for n in numbers:
        channel = "phone" if n % 3 == 0 else "mail"
        topic = "urgent" if channel == "phone" else ("first", "last")[n % 2]
        lines.append(f"s {n},{('ab cd ab cd', 'xy z xy z')[n % 2]},{channel},{topic}")
    (folder / "mails.csv").write_text("\n".join(lines))
    return client.upload_file(pool, folder / "mails.csv", read=ReadOptions(**read))


def test_a_text_with_a_category(client, models, tmp_path):
    client.put_pool("mails", embedder=models.wide, auto_select=False)
    read = {"text_column": "Subject,Body", "label_column": "Topic", "feature_columns": "Channel"}
    upload(client, "mails", tmp_path, range(48), **read)
    assert client.train("mails").columns == ["Channel"]
    space = client.pool("mails").embedding_space
    assert (space.name, space.dimension) == (models.wide, 16 + 2)

    rows = [{"Subject": "s 1", "Body": "ab cd ab cd", "Channel": channel} for channel in ("phone", "mail")]
    assert [one.label == "urgent" for one in client.predict("mails", rows).data] == [True, False]
    folder = client.export_model("mails", tmp_path / "model")
    inputs = [*rows, "xy z"]
    assert_as_served(client, "mails", folder, inputs, inputs, [*map(json.dumps, rows), "xy z"])
    joined = [{"text": "s 1\n\nab cd ab cd", "Channel": "mail"}]
    assert (
        nextpick.load(folder).predict_proba(joined) == nextpick.load(folder).predict_proba(rows[1:])
    ).all()

    client.upload("mails", [{"id": "new", "data": {"text": "xy z", "Channel": "mail"}}])
    search = client.wait(client.start_similar("mails", texts=["xy z"]))
    assert [one.id for one in client.results(search)] == ["new"]

    labels = list(client.labels("mails"))
    client.change_columns("mails", {"Channel": "shown"})
    client.wait(next(client.jobs(pool="mails", kind="train")))
    assert (client.pool("mails").embedding_space.dimension, next(client.models("mails")).columns) == (
        16,
        None,
    )
    assert list(client.labels("mails")) == labels
    folder = client.export_model("mails", tmp_path / "plain")
    assert_as_served(client, "mails", folder, rows, rows, ["s 1\n\nab cd ab cd"] * 2)


def test_a_table_that_gets_a_text_is_embedded(client, models, tmp_path, monkeypatch):
    monkeypatch.setitem(DEFAULT_EMBEDDERS, "text", models.wide)
    client.put_pool("rows", auto_select=False)
    upload(client, "rows", tmp_path, range(24), label_column="Topic", feature_columns="Channel")
    assert client.pool("rows").embedding_space.dimension == 2
    client.change_columns("rows", {"Body": "text"})
    client.train("rows")
    assert client.pool("rows").embedding_space.dimension == 16 + 2


def test_a_cell_that_cannot_be_read_refuses_its_file(client, models, tmp_path):
    client.put_pool("sizes", embedder=models.wide, auto_select=False)
    (path := tmp_path / "sizes.csv").write_text("id,text,size\na,ab,1\nb,cd,2\n")
    client.upload_file("sizes", path, read=ReadOptions(feature_columns="size"))
    with pytest.raises(Invalid, match="size holds 'big'"):
        client.upload("sizes", [{"id": "c", "data": {"text": "xy", "size": "big"}}])
