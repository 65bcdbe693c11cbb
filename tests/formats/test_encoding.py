import json

import numpy as np
import pytest

from nextpick.formats.batch import FormatError
from nextpick.formats.column_kinds import fit_encoding
from nextpick.formats.encoding import Encoding
from tests.formats.reading import arrow_file, batches, text_file

ROWS = range(40)
COLUMNS = {
    "size": [n * 7 % 11 + 0.5 if n else None for n in ROWS],
    "colour": [["red", "green", None][n % 3] for n in ROWS],
    "paid": [n % 2 == 0 for n in ROWS],
    "joined": [f"2024-{n % 12 + 1:02}-{n % 28 + 1:02}" for n in ROWS],
    "serial": [n * 7919 % 1000 for n in ROWS],
    "counter": [500 + n for n in ROWS],
    "shopId": [100 + n % 4 for n in ROWS],
    "code": [f"X-{n}" for n in ROWS],
    "note": [f"a remark on row number {n}" for n in ROWS],
    "planet": ["earth"] * 40,
}


def csv_file(folder, columns):
    rows = [columns, *zip(*columns.values(), strict=True)]
    text = "".join(",".join("" if cell is None else str(cell) for cell in row) + "\n" for row in rows)
    return text_file(folder / "items.csv", text)


def fitted(path, **options):
    (batch,) = batches(path, number_rows=True, **options)
    return fit_encoding(batch.table), batch


def kinds(encoding):
    return {feature.name: feature.kind for feature in encoding.features}


@pytest.mark.parametrize("write", [csv_file, lambda folder, columns: arrow_file(folder, "parquet", columns)])
def test_each_kind_of_column_is_found_in_every_format(tmp_path, write):
    encoding, batch = fitted(write(tmp_path, COLUMNS))
    assert kinds(encoding) == {
        "size": "number",
        "colour": "category",
        "paid": "boolean",
        "joined": "date",
        "shopId": "category",
    }
    assert list(encoding.left_out) == ["serial", "counter", "code", "note", "planet"]
    stored = Encoding.from_json(json.loads(json.dumps(encoding.to_json())))
    rows = [{name.upper(): cells[n] for name, cells in COLUMNS.items()} for n in ROWS]
    vectors = encoding.encode_table(batch.table.cells, batch.ids)
    np.testing.assert_array_equal(stored.encode(rows), vectors)
    assert vectors.shape == (40, 2 + 3 + 1 + 5 + 4)


def test_an_unseen_category_is_none_of_the_known_and_a_bad_cell_is_named(tmp_path):
    encoding, _ = fitted(csv_file(tmp_path, {"colour": ["red", "green"], "size": [1, 3]}))
    rows = [{"colour": " Red", "size": "3"}, {"colour": "mauve", "size": float("nan")}]
    assert encoding.encode(rows).tolist() == [[0, 1, 1], [0, 0, 0]]
    with pytest.raises(FormatError, match="Item 'a': size holds 'big'"):
        encoding.encode([{"size": "big"}], ["a"])
    with pytest.raises(FormatError, match="none of the table's columns"):
        encoding.encode([{"weight": 1}])


def test_the_caller_corrects_the_guess(tmp_path):
    path = csv_file(tmp_path, COLUMNS)
    encoding, _ = fitted(path, column_types="serial:number, size:ignore,note:text")
    assert (kinds(encoding)["serial"], kinds(encoding)["note"]) == ("number", "text")
    assert "size" in encoding.left_out
    assert kinds(fitted(path, feature_columns="colour,counter")[0]) == {
        "colour": "category",
        "counter": "number",
    }
    for types, cause in (("size:big", "The types are"), ("weight:number", "no column 'weight'")):
        with pytest.raises(FormatError, match=cause):
            fitted(path, column_types=types)


def test_day_and_month_are_never_guessed(tmp_path):
    path = csv_file(tmp_path, {"x": [1.5, 2], "day": ["01/02/2024", "03/02/2024"]})
    assert "date_dmy" in fitted(path)[0].left_out["day"]
    assert fitted(path, column_types="day:date_dmy")[0].features[1].scale == 86_400
    for days in (["11/02/2024", "13/02/2024"], ["01.02.2024", "03.02.2024"], ["1 Feb 2024", "3 Feb 2024"]):
        assert fitted(csv_file(tmp_path, {"x": [1.5, 2], "day": days}))[0].features[1].scale == 86_400


def test_a_text_goes_alone_unless_further_columns_are_named(tmp_path):
    path = csv_file(tmp_path, {"text": COLUMNS["note"], "colour": COLUMNS["colour"], "paid": COLUMNS["paid"]})
    assert batches(path, number_rows=True)[0].raw
    assert kinds(fitted(path, feature_columns="colour")[0]) == {"colour": "category", "text": "text"}


def test_a_sorted_file_shows_all_its_categories(tmp_path, monkeypatch):
    monkeypatch.setattr("nextpick.formats.features.SAMPLE_ROWS", 30)
    monkeypatch.setattr("nextpick.formats.delimited.BATCH_ITEMS", 7)
    path = csv_file(tmp_path, {"x": [0.5] * 200, "kind": sorted("abcd" * 50)})
    table = batches(path, number_rows=True)[0].table
    assert len(table.sample) == 25
    assert fit_encoding(table).features[1].categories == list("abcd")
