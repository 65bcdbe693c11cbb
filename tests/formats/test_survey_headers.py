"""Qualtrics writes each question and its import id below the header."""

import pytest

from tests.formats.reading import read, text_file

NAMES = "ResponseId,Progress,Q1\n"
ANSWERS = "R_a,100,The parcel came late\nR_b,50,All was well\n"
IMPORT_IDS = (
    '"{""ImportId"":""_recordId""}","{""ImportId"":""progress""}","{""ImportId"":""QID1_TEXT""}"\n',
    "{'ImportId': 'responseId'},{'ImportId': 'progress'},{'ImportId': 'QID1-TEXT'}\n",
)
OPTIONS = {"id_column": "ResponseId", "text_column": "Q1"}


@pytest.mark.parametrize("header_row", [None, 1])
@pytest.mark.parametrize("import_ids", IMPORT_IDS)
@pytest.mark.parametrize("questions", ["Response ID,Progress,How was it?\n", ""])
def test_questions_and_import_ids_are_no_items(tmp_path, questions, import_ids, header_row):
    export = text_file(tmp_path / "export.csv", NAMES + questions + import_ids + ANSWERS)
    plain = text_file(tmp_path / "plain.csv", NAMES + ANSWERS)
    items = read(export, header_row=header_row, **OPTIONS)
    assert [item["id"] for item in items] == ["R_a", "R_b"]
    assert items == read(plain, **OPTIONS)


def test_an_answer_that_quotes_an_import_id_is_an_item(tmp_path):
    path = text_file(tmp_path / "export.csv", NAMES + ANSWERS.replace("All was well", "{'ImportId': 'x'}"))
    assert [item["id"] for item in read(path, **OPTIONS)] == ["R_a", "R_b"]


def test_a_title_may_stand_above_and_the_questions_may_be_the_header(tmp_path):
    export = NAMES + "Response,Progress,How was it?\n" + IMPORT_IDS[0] + ANSWERS
    titled = read(text_file(tmp_path / "titled.csv", "March,,\n" + export), **OPTIONS)
    asked = read(text_file(tmp_path / "asked.csv", export), header_row=2, id_column="Response")
    assert [item["id"] for item in titled] == [item["id"] for item in asked] == ["R_a", "R_b"]


def test_a_column_without_a_heading_does_not_hide_the_questions(tmp_path):
    rows = [NAMES, "Response ID,Progress,How was it?\n", IMPORT_IDS[0]]
    export = "".join(row.replace("\n", ",\n") for row in rows) + ANSWERS.replace("\n", ",checked\n")
    items = read(text_file(tmp_path / "export.csv", export), **OPTIONS)
    assert [item["id"] for item in items] == ["R_a", "R_b"]


def test_the_questions_are_passed_over_below_a_header_that_follows_a_wide_note(tmp_path):
    rows = ["Exported by,Ann,March\n\n", NAMES, "Response ID,Progress,How was it?\n", IMPORT_IDS[0], ANSWERS]
    items = read(text_file(tmp_path / "export.csv", "".join(rows)), **OPTIONS)
    assert [item["id"] for item in items] == ["R_a", "R_b"]


def test_a_column_that_was_added_and_filled_down_does_not_hide_the_questions(tmp_path):
    rows = "Response ID,Progress,How was it?\n" + IMPORT_IDS[0] + ANSWERS
    export = NAMES.replace("\n", ",wave\n") + rows.replace("\n", ",spring\n")
    items = read(text_file(tmp_path / "export.csv", export), **OPTIONS)
    assert [item["id"] for item in items] == ["R_a", "R_b"]
