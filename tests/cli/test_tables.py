"""Tables from the file to the pool, through the command line and through the route."""

import csv
import io
from pathlib import Path

import pytest

from nextpick.client.errors import Invalid
from tests.support.api import refused

CASES = Path(__file__).parents[1] / "formats" / "cases"
QUIET = ["--no-auto-select", "--no-wait"]
CSV = {"Content-Type": "text/csv"}


def uses(answer):
    return {column["name"]: column["use"] for column in answer["columns"]}


def test_annotators_filters_and_exports_see_the_row(send, client, pool):
    send(CASES / "birds.csv")
    row = {"wing_mm": 180, "mass_g": 3200, "year": 2021}
    first = next(client.items(pool))
    assert (list(first.data.items()), first.metadata) == (list(row.items()), row)
    assert sorted(send.api.picks(strategy="random", filter={"year": 2021})) == ["b4", "b8"]
    client.export(pool, exported := io.BytesIO())
    cells = next(csv.DictReader(io.StringIO(exported.getvalue().decode())))
    assert (cells["mass_g"], cells["data"], cells["metadata"]) == ("3200", "", "")


def test_a_dry_run_tells_the_columns_and_a_correction_changes_them(send, client, pool):
    expected = {"id": "id", "colour": "category", "shape": "category", "size": "number", "label": "label"}
    assert uses(send(CASES / "fruit.csv", dry_run=True)) == expected
    assert (client.pool(pool).version, client.pool(pool).classes, list(client.items(pool))) == (0, [], [])
    assert uses(send(CASES / "fruit.csv")) == expected
    before = client.pool(pool).embedding_space.dimension
    assert uses(send(CASES / "fruit.csv", column_types="size:ignore")) == expected | {"size": "unused"}
    assert client.pool(pool).embedding_space.dimension == before - 1
    later = send("id,colour,shape,size\nnew,red,flat,1\n", column_types="size:ignore")
    assert (later["added"], uses(later)["size"]) == (1, "unused")


def test_later_rows_take_the_first_encoding_however_they_come(send, client, pool):
    send("id,colour,size,label\na,red,0,x\nb,green,10,\n")
    send("id,size,colour\nunseen,2,mauve\nsame,0,RED\n")
    client.upload(pool, [{"id": "far", "data": {"colour": "green", "size": 90}}])
    assert send.api.picks(strategy="kcenter-greedy") == ["far", "b", "unseen", "same"]
    send("id,size\nsame,900\n")
    assert next(client.items(pool, ["same"])).data == {"size": 900, "colour": "RED"}
    assert send.api.picks(strategy="kcenter-greedy")[0] == "same"
    lacking = send.api.post("/snapshots", content="id,size\nnew,1\n", headers=CSV)
    assert "'colour'" in refused(lacking, 422, "missing_column")["detail"]
    with pytest.raises(Invalid, match="size holds 'big'"):
        client.upload(pool, [{"id": "bad", "data": {"size": "big"}}])


def test_columns_merge_one_by_one(send, client, pool):
    send(CASES / "merge-first.csv")
    assert not send(CASES / "merge-second.csv")["warnings"]
    assert next(client.items(pool)).metadata == {"lang": "de", "comment": "seen"}
    assert len(send.api.picks(strategy="random", filter={"lang": "en"})) == 4
    send("id,comment\na0,\n")
    assert next(client.items(pool)).metadata == {"lang": "de"}


def test_a_texts_other_columns_stay_out_of_the_model_and_out_of_sight(send, client, pool):
    send("id,text,team\na,my card is lost,cards\nb,where is it,post\n")
    send("id,verdict\na,good\nb,bad\n")
    first = next(client.items(pool))
    assert (first.data, first.metadata) == ({"text": "my card is lost"}, {"team": "cards", "verdict": "good"})
    assert client.pool(pool).embedding_space is None
    answer = send("id,text,team\na,my card is lost,cards\nb,where is it,post\n", feature_columns="team")
    assert uses(answer) == {"id": "id", "text": "text", "team": "category"}
    assert client.pool(pool).embedding_space.dimension > 2


def test_codes_among_numbers_are_no_fault(send):
    assert uses(send(CASES / "mixed_codes.csv"))["fare"] == "number"


def test_the_commands_print_the_choice(nextpick, client, pool):
    for command in (["select", "-k", 1], ["upload", "-p", pool, "--dry-run"]):
        assert "Used as categories: colour, shape." in nextpick(*command, CASES / "fruit.csv").err
    assert pool not in [each.name for each in client.pools()]
