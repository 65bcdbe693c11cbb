import json

import numpy as np
import pytest

from nextpick.formats.options import ReadOptions
from nextpick_tools.simulation.errors import SimulationError
from nextpick_tools.simulation.files import load_dataset

VECTORS = np.arange(48.0).reshape(24, 2)
LABELS = np.array(["cat"] * 15 + ["dog"] * 8 + ["emu"])


def npz(folder, **arrays):
    np.savez(folder / "data.npz", **arrays)
    return folder / "data.npz"


def jsonl(folder, items):
    (folder / "data.jsonl").write_text("".join(json.dumps(item) + "\n" for item in items))
    return folder / "data.jsonl"


def test_the_holdout_is_stratified_disjoint_and_seeded(tmp_path):
    path = npz(tmp_path, embeddings=VECTORS, labels=LABELS)
    data = load_dataset(path, test_share=0.6)

    assert data.classes == ["cat", "dog", "emu"]
    assert np.bincount(data.labels).tolist() == [6, 3, 1]
    assert np.bincount(data.test_labels).tolist() == [9, 5]
    rows = np.concatenate([data.inputs, data.test_inputs])[:, 0].astype(int) // 2
    assert sorted(rows) == list(range(24))
    assert [data.classes[i] for i in (*data.labels, *data.test_labels)] == LABELS[rows].tolist()
    assert np.array_equal(load_dataset(path, test_share=0.6).inputs, data.inputs)
    assert not np.array_equal(load_dataset(path, test_share=0.6, seed=1).inputs, data.inputs)


def test_a_files_own_test_images_are_used_and_scaled_like_the_pool(tmp_path):
    images = np.full((4, 5, 6), 200, np.uint8)
    data = load_dataset(
        npz(tmp_path, images=images, labels=[10, 2, 2, 10], test_images=images[:2] // 2, test_labels=[10, 7])
    )

    assert data.inputs.shape == (4, 5, 6, 1)
    assert (data.inputs.max(), data.test_inputs.max()) == (1, 0.5)
    assert data.classes == ["2", "7", "10"]
    assert data.test_labels.tolist() == [2, 1]


def test_labels_stored_as_bytes_are_read_as_text(tmp_path):
    labels = np.char.encode(["café", "tea"] * 12)
    for test in ({}, {"test_embeddings": VECTORS, "test_labels": labels}):
        data = load_dataset(npz(tmp_path, embeddings=VECTORS, labels=labels, **test))
        assert data.classes == ["café", "tea"]


def test_a_tables_numeric_columns_are_standardised_without_its_labels(tmp_path):
    rows = [f"{'' if row == 3 else row},{row * 1000},{row % 2}" for row in range(20)]
    (tmp_path / "data.csv").write_text("\n".join(["length,weight,kind", *rows]))
    data = load_dataset(tmp_path / "data.csv", options=ReadOptions(label_column="kind"))

    length, gap, weight = np.concatenate([data.inputs, data.test_inputs]).T
    values = np.column_stack([length, weight])
    assert (values.shape, length[gap == 1].tolist()) == ((20, 2), [0])
    assert values.mean(axis=0) == pytest.approx([0, 0], abs=1e-6)
    assert values[:, 1].std() == pytest.approx(1, rel=0.05)
    assert data.classes == ["0", "1"]


def test_an_integer_label_is_the_same_class_as_its_string(tmp_path):
    items = [
        {"id": str(row), "embedding": [row], "label": label} for row, label in enumerate([1, "1", 2, "2"])
    ]
    assert load_dataset(jsonl(tmp_path, items), test_share=0.5).classes == ["1", "2"]


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"labels": None}, "no array 'labels', only embeddings"),
        ({"test_labels": LABELS}, "no array 'test_embeddings'"),
        ({"labels": LABELS.astype(object)}, "Object arrays cannot be loaded"),
        ({"labels": LABELS[:5]}, r"24 items and labels of shape \(5,\)"),
        ({"labels": np.eye(24)}, "Each item needs one label"),
        ({"labels": np.zeros(24)}, "at least two classes"),
        ({"labels": np.arange(24)}, "24 items in 24 classes"),
        ({"labels": np.arange(24) / 7}, "only classification"),
        ({"labels": np.where(LABELS == "emu", " ", LABELS)}, "Row 23 of the file has no label"),
        ({"labels": np.where(LABELS == "emu", np.nan, 1)}, "Row 23 of the file has no label"),
        ({"embeddings": np.where(VECTORS == 9, 1e39, VECTORS)}, "Row 4 of the file holds NaN or a number"),
        ({"embeddings": LABELS}, "numeric vectors or images"),
        ({"test_embeddings": VECTORS[:, :1], "test_labels": LABELS}, r"\(2,\), but test items \(1,\)"),
        ({"test_embeddings": VECTORS, "test_labels": np.arange(24)}, "both name their classes"),
        ({"test_embeddings": VECTORS, "test_labels": np.char.upper(LABELS)}, "no class in common"),
    ],
)
def test_a_bad_npz_is_refused_with_the_cause(tmp_path, arrays, message):
    arrays = {"embeddings": VECTORS, "labels": LABELS} | arrays
    with pytest.raises(SimulationError, match=message):
        load_dataset(npz(tmp_path, **{name: array for name, array in arrays.items() if array is not None}))


def test_a_truncated_npz_is_refused(tmp_path):
    path = npz(tmp_path, embeddings=VECTORS, labels=LABELS)
    path.write_bytes(path.read_bytes()[:300])
    with pytest.raises(SimulationError, match="Cannot read"):
        load_dataset(path)


@pytest.mark.parametrize(
    ("second", "message"),
    [
        ({"embedding": [2]}, "Item 'b' has no label"),
        ({"label": "dog"}, "Item 'b' has no embedding"),
        ({"embedding": [2], "label": ["cat", "dog"]}, "item 'b' is no class"),
    ],
)
def test_an_unusable_item_is_named(tmp_path, second, message):
    path = jsonl(tmp_path, [{"id": "a", "embedding": [1], "label": "cat"}, {"id": "b", **second}])
    with pytest.raises(SimulationError, match=message):
        load_dataset(path)


@pytest.mark.models
def test_texts_are_embedded(tmp_path):
    texts = {"pet": ["a cat", "a kitten", "two cats"], "bank": ["a loan", "a mortgage", "two loans"]}
    items = [{"text": text, "label": label} for label, own in texts.items() for text in own]
    data = load_dataset(jsonl(tmp_path, items))
    nearest = (data.test_inputs @ data.inputs.T).argmax(axis=1)
    assert data.labels[nearest].tolist() == data.test_labels.tolist() == [1, 0]


def test_an_item_without_its_text_is_named(tmp_path):
    items = [{"id": "a", "text": "a cat", "label": "pet"}, {"id": "b", "text": " ", "label": "bank"}]
    with pytest.raises(SimulationError, match="Item 'b' has no text"):
        load_dataset(jsonl(tmp_path, items))
