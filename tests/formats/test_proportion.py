"""Small files that could take time or memory out of all proportion. What is quadratic here would not end."""

import gzip
import tracemalloc
import zipfile

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from nextpick.formats.limits import Limits
from nextpick.formats.options import ReadOptions
from nextpick.formats.read import read_file
from tests.formats.reading import arrow_file, read, refusal, workbook, xlsx_file
from tests.formats.samples import write

MIB = 2**20
LONG = 900_000
POOLS = {}
"""A memory pool must outlive all that was allocated from it."""


@pytest.mark.parametrize(
    ("name", "content", "count"),
    [
        ("x.conll", f"# a{' ' * LONG}b\nHi\tO\n", 1),
        ("x.csv", f"text,{'1' * LONG}x\na,b\n", 1),
        ("x.csv", f'id,code\nb,1\na,"A{"1" * LONG}\nx"\n', 2),
        ("x.ris", "TY  - JOUR\nAB  - a\n" + "b\n" * 300_000 + "ER  - \n", 1),
    ],
    ids=["comment", "digits", "code", "continued"],
)
def test_a_long_run_of_one_thing_is_read(tmp_path, name, content, count):
    assert len(read(write(tmp_path, {name: content}) / name, number_rows=True)) == count


@pytest.mark.parametrize("name", ["x.json.gz", "x.jsonl.gz", "x.csv.gz"])
def test_json_is_refused_by_its_count_of_values(tmp_path, name):
    text = f'id,boxes\na,"{"[{" * 300_000}"' if "csv" in name else "[" + "{}," * 300_000 + "{}]"
    content, limits = gzip.compress(text.encode()), Limits(block_bytes=MIB, item_bytes=MIB)
    assert "Too many values" in str(refusal(write(tmp_path, {name: content}) / name, None, limits))


def test_references_are_read_a_few_at_a_time(tmp_path, monkeypatch):
    monkeypatch.setattr("nextpick.formats.objects.BATCH_ITEMS", 100)
    path = write(tmp_path, {"x.ris": "TY  - JOUR\nTI  - a\nER  - \n" * 50_000}) / "x.ris"
    read(write(tmp_path, {"warm.ris": "TY  - JOUR\nTI  - a\nER  - \n"}) / "warm.ris", number_rows=True)
    tracemalloc.start()
    try:
        next(read_file(path, None, ReadOptions(number_rows=True)))
        assert tracemalloc.get_traced_memory()[1] < path.stat().st_size
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("shape", ["struct", "list", "delta"])
def test_a_repeated_string_is_not_decoded_all_at_once(tmp_path, shape):
    count = 1000
    cells = pa.DictionaryArray.from_arrays([0] * count, ["x" * 200_000])
    column = {
        "struct": lambda: pa.StructArray.from_arrays([cells], ["inner"]),
        "list": lambda: pa.ListArray.from_arrays([0] + [count] * count, cells),
        "delta": cells.dictionary_decode,
    }[shape]()
    delta = (
        {"use_dictionary": False, "column_encoding": {"note": "DELTA_BYTE_ARRAY"}} if shape == "delta" else {}
    )
    table = pa.table({"id": range(count), "text": ["a"] * count, "note": column})
    pq.write_table(table, path := tmp_path / "x.parquet", store_schema=False, **delta)
    del table, column
    before, pool = (
        pa.default_memory_pool(),
        POOLS.setdefault(shape, pa.proxy_memory_pool(pa.system_memory_pool())),
    )
    pa.set_memory_pool(pool)
    try:
        if shape == "list":
            assert refusal(path, None, Limits(item_bytes=32 * MIB)).code == "limit_exceeded"
        else:
            assert next(read_file(path, None, limits=Limits(item_bytes=32 * MIB))).metadata[0]["note"]
    finally:
        pa.set_memory_pool(before)
    assert 0 < pool.max_memory() < 100 * MIB


def test_empty_values_count_towards_a_rows_size(tmp_path):
    path = arrow_file(tmp_path, "file-zstd", {"id": ["a"], "text": ["b"], "note": [[[]] * 200_000]})
    assert "in a row" in str(refusal(path, None, Limits(item_bytes=MIB)))


def test_a_workbook_cannot_hold_countless_styles(tmp_path):
    with zipfile.ZipFile(xlsx_file(tmp_path, workbook(items=[["id"], ["a"]]))) as plain:
        parts = {name: plain.read(name) for name in plain.namelist()}
    parts["xl/styles.xml"] = parts["xl/styles.xml"].replace(b"</cellXfs>", b"<xf/>" * 100_000 + b"</cellXfs>")
    with zipfile.ZipFile(path := tmp_path / "x.xlsx", "w", zipfile.ZIP_DEFLATED) as packed:
        for name, content in parts.items():
            packed.writestr(name, content)
    assert "XML tags" in str(refusal(path, None, Limits(block_bytes=MIB)))
