"""A trained model as ONNX, and as a folder that `nextpick.load` opens."""

from functools import cache

import numpy as np
import onnx
import pytest

import nextpick
from nextpick.formats.encoding import Encoding, Feature
from nextpick.inference import CARD_FORMAT, Card, OnnxModel
from nextpick_engine.models.learner.inputs import TrainingSet
from nextpick_engine.models.learner.training import fit
from nextpick_worker.models.onnx_file import to_onnx
from tests.engine.samples import blobs

POINTS, CLASSES = blobs(150, width=6)
POINTS = 40 * POINTS + 1000
NAMES = ["ant", "bee", "cat"]
LABELS = {
    "classification": CLASSES,
    "multilabel": np.column_stack([CLASSES == 0, CLASSES < 2, CLASSES == 2]),
    "regression": 5000 + 100.0 * CLASSES,
}
every_task = pytest.mark.parametrize("task", LABELS)


@cache
def trained(task):
    count = 0 if task == "regression" else 3
    return fit(TrainingSet(POINTS, np.arange(150), np.arange(60), LABELS[task][:60], task, count))


def exported(folder, model, classes=NAMES, **card):
    (folder / "model.onnx").write_bytes(to_onnx(model))
    card = Card(task=model.task, classes=classes, dimension=model.dimension, **card)
    (folder / "card.json").write_text(card.model_dump_json())
    return nextpick.load(folder)


@every_task
def test_no_array_of_a_stored_model_has_an_items_vector(task):
    model = trained(task)
    centred = POINTS - model.centre.numpy()
    directions = centred / np.linalg.norm(centred, axis=1, keepdims=True)
    for constant in onnx.load_from_string(to_onnx(model)).graph.initializer:
        array = np.atleast_2d(onnx.numpy_helper.to_array(constant))
        for vectors in (array, array.T):
            if vectors.shape[1] == POINTS.shape[1] and len(vectors):
                assert np.abs(vectors[:, None] - POINTS).max(2).min() > 1
                assert np.abs(vectors[:, None] - centred / model.scale).max(2).min() > 1e-3
                lengths = np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-30
                assert np.abs((vectors / lengths)[:, None] - directions).max(2).min() > 1e-3


@every_task
def test_the_onnx_file_is_valid_and_agrees_with_the_model(task, tmp_path):
    model = trained(task)
    onnx.checker.check_model(to_onnx(model), full_check=True)
    loaded = exported(tmp_path, model, [] if task == "regression" else NAMES)
    if task == "regression":
        assert loaded.predict(POINTS) == pytest.approx(model.predict(POINTS)[:, 0], abs=0.01)
        assert np.std(loaded.predict(POINTS) - LABELS[task]) < np.std(LABELS[task]) / 3
        return
    assert loaded.predict_proba(POINTS) == pytest.approx(model.predict(POINTS), abs=1e-4)
    first = ["ant", "bee", "cat"] if task == "classification" else [["ant", "bee"], ["bee"], ["cat"]]
    assert loaded.predict(POINTS[60:63].tolist()) == first
    assert loaded.predict([]) == []


@every_task
def test_trees_are_stored_and_exported_too(task, tmp_path):
    table = np.random.default_rng(0).normal(size=(300, 6)).astype(np.float32).round(1)
    steps = np.digitize(table[:, 0], [-1, -0.5, 0, 0.5, 1]) % 3
    labels = {"classification": steps, "multilabel": steps[:, None] >= [0, 1, 2], "regression": 9.0 + steps}
    rows = np.arange(200)
    model = fit(TrainingSet(table, rows, rows, labels[task][:200], task, 3, tabular=True))
    assert model.method == "trees"
    onnx.checker.check_model(to_onnx(model), full_check=True)
    outputs = OnnxModel(to_onnx(model), Card(task=task, classes=NAMES, dimension=6)).outputs(table)
    assert outputs == pytest.approx(model.predict(table), abs=1e-4)


def test_it_abstains_below_a_confidence(tmp_path):
    model = exported(tmp_path, trained("classification"))
    line = np.linspace(POINTS[0], POINTS[1], 201)
    sure = model.predict_proba(line).max(1) >= 0.8
    assert 0 < sure.sum() < len(line)
    assert [label is not None for label in model.predict(line, min_confidence=0.8)] == sure.tolist()


def test_classes_that_were_merged_add_up(tmp_path):
    model = exported(tmp_path, trained("classification"), ["ant", "ant", "ant"])
    line = np.linspace(POINTS[0], POINTS[1], 201)
    assert model.predict(line, min_confidence=0.99) == ["ant"] * 201


def test_an_array_for_a_table_holds_its_rows_and_not_their_vectors(tmp_path):
    table = Encoding([Feature(name, "number", mean=-5000, scale=2) for name in "abcdef"])
    model = exported(tmp_path, trained("classification"), table=table.to_json())
    (tmp_path / "card.json").unlink()
    rows, labels = 2 * POINTS[:60] - 5000, [NAMES[index] for index in CLASSES[:60]]
    assert model.predict(rows) == model.predict(rows.tolist()) == labels


@pytest.mark.parametrize(
    ("inputs", "words"),
    [
        (POINTS[:, :5], "vectors of 6 numbers"),
        (POINTS[0], "vectors of 6 numbers"),
        ([[1] * 6, [1] * 5], "vectors of 6 numbers"),
        ([[1] * 6, [np.nan] * 6], "position 1"),
        (["a text"], "only vectors"),
        ("a text", r"pass \[input\]"),
    ],
)
def test_inputs_that_do_not_fit_are_refused_with_the_cause(tmp_path, inputs, words):
    with pytest.raises((ValueError, TypeError), match=words):
        exported(tmp_path, trained("classification")).predict(inputs)


def test_a_folder_without_a_model_or_of_a_newer_release_is_refused(tmp_path):
    with pytest.raises(FileNotFoundError, match="nextpick model export"):
        nextpick.load(tmp_path)
    with pytest.raises(ValueError, match="newer release"):
        exported(tmp_path, trained("classification"), format=CARD_FORMAT + 1)
