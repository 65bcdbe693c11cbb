import zipfile

import numpy as np
import pytest

from nextpick.formats.limits import Limits
from tests.formats.reading import batches, npz_file, read, refusal

IDS = np.array(["a", "b"])


def test_every_array_arrives(tmp_path):
    path = npz_file(
        tmp_path,
        ids=[7, 8],
        probabilities=np.eye(2, dtype=np.float16),
        labels=np.array([0.1, np.nan], np.float32),
        classes=np.array([b"NA", "é".encode()]),
        scores=[1, 2],
        costs=[3, 4],
        spread=[0, 1],
        embedding_space="v2",
    )
    assert read(path) == [
        {"id": "7", "probabilities": [1, 0], "label": 0.1, "score": 1, "cost": 3, "spread": 0},
        {"id": "8", "probabilities": [0, 1], "score": 2, "cost": 4, "spread": 1},
    ]
    assert [(batch.classes, batch.embedding_space) for batch in batches(path)] == [(["NA", "é"], "v2")]


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("dtype", ["f2", ">f4", "f8", "i1"])
def test_rows_stream_in_order_however_they_are_stored(tmp_path, monkeypatch, save, order, dtype):
    monkeypatch.setattr("nextpick.formats.limits.BATCH_ITEMS", 4)
    monkeypatch.setattr("nextpick.formats.npy.BATCH_BYTES", 100)
    rng = np.random.default_rng(0)
    vectors, grids = (rng.integers(-99, 99, shape).astype(dtype, order) for shape in ((11, 7), (11, 2, 3, 5)))
    save(tmp_path / "x.npz", ids=np.arange(11), embeddings=vectors, cell_embeddings=grids)
    assert [len(batch.ids) for batch in batches(tmp_path / "x.npz")] == [4, 4, 3]
    assert read(tmp_path / "x.npz") == [
        {"id": str(row), "embedding": vectors[row].tolist(), "cell_embeddings": grids[row].tolist()}
        for row in range(11)
    ]


@pytest.mark.parametrize(
    ("arrays", "code", "cause"),
    [
        ({"ids": IDS.astype(object)}, "invalid_file", "pickled"),
        ({"ids": [1.0, 2.0]}, "invalid_item", "string or an integer"),
        ({"test_embeddings": np.eye(2)}, "unknown_field", "test_embeddings"),
        ({"embeddings": np.eye(3)}, "invalid_item", "3 rows"),
        ({"embeddings": [1, 2]}, "invalid_item", "shape"),
        ({"embeddings": np.eye(2, dtype=bool)}, "invalid_item", "bool"),
        ({"embeddings": [[1], [1e39]]}, "invalid_item", "Item 'b'"),
        ({"probabilities": np.eye(2), "classes": ["x"]}, "invalid_item", "2 columns"),
        ({"classes": [1, 1]}, "invalid_item", "twice"),
    ],
)
def test_bad_arrays_are_refused(tmp_path, arrays, code, cause):
    error = refusal(npz_file(tmp_path, **{"ids": IDS} | arrays))
    assert error.code == code
    assert cause in str(error)


def test_ids_and_extra_arrays_are_waived_only_on_request(tmp_path):
    path = npz_file(tmp_path, embeddings=[[1], [2]], test_embeddings=[[3]])
    assert refusal(path, allow_extra=True).field == "ids"
    lax = {"number_rows": True, "allow_extra": True}
    assert read(path, **lax) == [{"id": "0", "embedding": [1]}, {"id": "1", "embedding": [2]}]
    assert read(path, embedding_column="test_embeddings", **lax) == [{"id": "0", "embedding": [3]}]


def test_npy_holds_embeddings(tmp_path):
    np.save(tmp_path / "x.npy", [[1, 2]])
    assert read(tmp_path / "x.npy", number_rows=True) == [{"id": "0", "embedding": [1, 2]}]


def test_limits_count_what_is_inside(tmp_path):
    path = tmp_path / "x.npz"
    np.savez_compressed(path, ids=IDS, embeddings=np.zeros((2, 10_000)))
    assert path.stat().st_size < 5000
    for limit in ({"decompressed_bytes": 5000}, {"items": 1}, {"dimensions": 9999}, {"item_bytes": 5000}):
        assert refusal(path, limits=Limits(**limit)).code == "limit_exceeded"


def test_a_shape_beyond_the_data_is_a_truncated_file(tmp_path):
    with zipfile.ZipFile(tmp_path / "x.npz", "w") as archive, archive.open("ids.npy", "w") as member:
        np.lib.format.write_array_header_1_0(member, {"descr": "<i8", "fortran_order": False, "shape": (9,)})
    assert "truncated" in str(refusal(tmp_path / "x.npz"))


def test_a_changed_number_fails_the_checksum(tmp_path):
    values = np.arange(10_000, dtype=np.float32)
    path = npz_file(tmp_path, ids=np.arange(10_000), scores=values)
    path.write_bytes(path.read_bytes().replace(values[-2:].tobytes(), bytes(8)))
    assert refusal(path).code == "invalid_file"
