import datetime

from nextpick.formats.limits import Limits
from tests.formats.reading import read, refusal, workbook, xlsx_file


def test_a_sheet_reads_as_it_is_shown(tmp_path):
    rows = [
        ["Survey"],
        [],
        [None, "ID", "Label", "x", "day"],
        [None, 7, "NA", 1.234, datetime.datetime(2024, 1, 2)],
        [None, 8.0, 3, 2],
    ]
    book = workbook(Notes=[["Read me"]], Items=rows)
    book["Items"]["B4"].number_format = "000"
    assert read(xlsx_file(tmp_path, book)) == [
        {"id": "007", "label": "NA", "features": {"x": 1.234}, "metadata": {"day": "2024-01-02"}},
        {"id": "8", "label": "3", "features": {"x": 2}},
    ]


def test_two_likely_sheets_need_the_option(tmp_path):
    path = xlsx_file(tmp_path, workbook(Train=[["id"], ["a"]], Test=[["id"], ["b"]]))
    assert "(--sheet) to one of 'Train', 'Test'" in str(refusal(path))
    assert read(path, sheet="test") == [{"id": "b"}]


def test_limits_count_what_is_inside(tmp_path):
    path = xlsx_file(tmp_path, workbook(Items=[["id", "text"], *([row, "x" * 30_000] for row in range(20))]))
    assert path.stat().st_size < 20_000
    assert refusal(path, limits=Limits(decompressed_bytes=200_000)).code == "limit_exceeded"
    assert refusal(path, limits=Limits(block_bytes=1000)).code == "limit_exceeded"
