import datetime
import decimal

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from nextpick.formats.column_kinds import fit_feature
from nextpick.formats.limits import Limits
from tests.formats.reading import arrow_file, batches, read, refusal, text_file


@pytest.fixture(params=["parquet", "file", "stream", "file-zstd", "stream-lz4"])
def write(request, tmp_path):
    return lambda **columns: arrow_file(tmp_path, request.param, columns)


def test_columns_become_fields_and_metadata(write):
    path = write(
        ID=[7, 8],
        embedding=pa.array([[1, 2], None], pa.large_list(pa.float16())),
        probabilities=["[0.5, 0.5]", ""],
        label=pa.array([None, "NA"]).dictionary_encode(),
        text=pa.array(["a text too long to be inline", None], pa.string_view()),
        score=[np.nan, 2.0],
        metadata=[{"k": 1}, None],
        day=[datetime.date(2024, 1, 2), None],
        price=[decimal.Decimal("1.10"), None],
        tags=[None, ["x"]],
    )
    assert read(path) == [
        {
            "id": "7",
            "embedding": [1, 2],
            "probabilities": [0.5, 0.5],
            "data": {"text": "a text too long to be inline"},
            "metadata": {"k": 1, "day": "2024-01-02", "price": 1.1},
        },
        {"id": "8", "label": "NA", "score": 2, "metadata": {"tags": ["x"]}},
    ]


def test_nested_columns_serve_the_other_tasks(write):
    grids = np.arange(12, dtype=np.float32).reshape(2, 1, 2, 3)
    box = {"x": 0, "y": 1, "width": 2, "height": 3, "probabilities": [1.0]}
    path = write(
        id=["a", "b"],
        boxes=[[box], []],
        cell_embeddings=pa.FixedShapeTensorArray.from_numpy_ndarray(grids),
        data=pa.array([[("k", "v")], None], pa.map_(pa.string(), pa.string())),
    )
    first, second = read(path)
    assert (first["boxes"], second["boxes"], first["data"]) == ([[0, 1, 2, 3]], [], {"k": "v"})
    assert [first["cell_embeddings"], second["cell_embeddings"]] == grids.tolist()


def test_rows_stay_aligned_across_batches(write, monkeypatch):
    monkeypatch.setattr("nextpick.formats.arrow_values.BATCH_ITEMS", 3)
    vectors = [None if row % 4 == 0 else [row, -row] for row in range(10)]
    path = write(embedding=vectors)
    assert len(batches(path, number_rows=True)) == 4
    assert [(item["id"], item.get("embedding")) for item in read(path, number_rows=True)] == [
        (str(row), vector) for row, vector in enumerate(vectors)
    ]


def test_features_are_scaled_over_the_whole_file(write, monkeypatch):
    monkeypatch.setattr("nextpick.formats.arrow_values.BATCH_ITEMS", 7)
    values = 1e9 + np.random.default_rng(0).normal(size=50)
    values[:9] = np.nan
    path = write(id=np.arange(50), x=values, same=[0.1] * 50, __index_level_0__=np.arange(50))
    found = batches(path)
    assert len(found) == 8
    for batch in found:
        assert batch.table.numeric == ["x", "same"]
        x, same = (fit_feature(name, "number", batch.table.sample[name]) for name in batch.table.numeric)
        np.testing.assert_allclose([x.mean, same.mean], [np.nanmean(values), 0.1], rtol=1e-12)
        np.testing.assert_allclose([x.scale, same.scale], [np.nanstd(values), 1], rtol=1e-6)


@pytest.mark.parametrize(
    ("columns", "cause"),
    [
        ({"embedding": [[1.0], [1.0, 2.0]]}, "Item 'b': embedding has dimension 2"),
        ({"embedding": [[1.0], [None]]}, "Item 'b': embedding holds None"),
        ({"embedding": [None, [np.nan]]}, "Item 'b': embedding holds nan"),
        ({"score": [None, "1"]}, "Item 'b': score holds '1'"),
        ({"x": [1, np.inf]}, "Item 'b': x holds inf"),
        ({"id": ["a", None]}, "row 2 is missing"),
        ({"id": [1.0, 2.0]}, "string or an integer"),
        ({"vector": [[1.0], [2.0]]}, "--embedding-column"),
    ],
)
def test_bad_columns_are_refused(tmp_path, columns, cause):
    assert cause in str(refusal(arrow_file(tmp_path, "parquet", {"id": ["a", "b"]} | columns)))


@pytest.mark.parametrize("kind", ["parquet", "file-zstd", "stream-lz4"])
def test_compressed_numbers_are_refused_before_they_are_decoded(tmp_path, kind):
    vectors = pa.FixedSizeListArray.from_arrays(np.zeros(500_000, np.float32), 5000)
    path = arrow_file(tmp_path, kind, {"id": np.arange(100), "embedding": vectors})
    assert path.stat().st_size < 100_000
    assert refusal(path, limits=Limits(decompressed_bytes=100_000)).code == "limit_exceeded"
    if kind != "parquet":
        assert "one compressed batch" in str(refusal(path, limits=Limits(block_bytes=100_000)))


def test_a_repeated_string_counts_every_time(write):
    texts = pa.DictionaryArray.from_arrays([0] * 100, ["x" * 10_000])
    path = write(id=np.arange(100), text=texts)
    assert refusal(path, limits=Limits(decompressed_bytes=100_000)).code == "limit_exceeded"


def test_a_stream_cut_between_batches_is_truncated(tmp_path):
    path = arrow_file(tmp_path, "stream", {"id": ["a"]})
    path.write_bytes(path.read_bytes()[:-8])
    assert "truncated" in str(refusal(path))


def test_a_corrupt_parquet_footer_does_not_abort_the_process(tmp_path):
    path = arrow_file(tmp_path, "parquet", {"id": ["a"], "label": ["x"]})
    # Mark the last column as required in the schema, against the statistics of its chunk.
    optional, required = b"\x25\x02\x18\x05label", b"\x25\x00\x18\x05label"
    assert optional in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(optional, required))
    assert refusal(path).code == "invalid_file"


def test_a_schemas_metadata_names_the_probability_columns(tmp_path):
    def saved(classes):
        table = pa.table({"id": ["a"], "probabilities": [[0.5, 0.5]]}, metadata={"nextpick.classes": classes})
        pq.write_table(table, tmp_path / "items.parquet")
        return tmp_path / "items.parquet"

    assert batches(saved('["cat", 7]'))[0].classes == ["cat", "7"]
    assert "must be a JSON list" in str(refusal(saved('"cat"')))


@pytest.mark.parametrize(("column", "cell"), [("Cost", "0"), ("Score", "high"), ("Data", "3/1/2026")])
def test_a_column_that_only_shares_a_fields_name_is_pointed_out(tmp_path, column, cell):
    path = text_file(tmp_path / "items.csv", f"id,embedding,{column}\na,1 2,{cell}\n")
    message = str(refusal(path))
    assert repr(column) in message
    assert message.endswith("means something else, rename it.")


def test_one_column_holds_the_images_and_other_files_are_told_of(tmp_path):
    files = [{"bytes": b"\x89PNG\xff", "path": "a.png"}]
    (batch,) = batches(
        arrow_file(tmp_path, "parquet", {"id": [1], "mask": files, "photo": files}), image_column="photo"
    )
    assert (batch.data[0]["image"][:15], batch.metadata) == ("data:image/png;", None)
    assert "'mask'" in batch.warnings[0]
