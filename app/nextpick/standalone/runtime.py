"""Runs ONNX files, and reads labels from a model's outputs."""

import json
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from numpy.typing import NDArray

MODEL_FILE, CARD_FILE = "model.onnx", "card.json"
ENCODER_FILE, PREPROCESSING_FILE = "encoder.onnx", "preprocessing.json"
INPUT = "embeddings"

Encoder = Callable[[Sequence[Any]], NDArray[np.float32]]


def open_session(model: bytes | Path, threads: int = 0) -> Any:
    """With 0 threads, onnxruntime takes one for each core."""
    # The program may have imported onnxruntime before its telemetry was switched off.
    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def unit_rows(vectors: NDArray[np.float32]) -> NDArray[np.float32]:
    return np.asarray(vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-12), np.float32)


def read_outputs(outputs: NDArray[np.float32], kind: str, columns: list[str]) -> list[tuple[Any, Any]]:
    """Each row's label, with the probability that all of it is right. `kind` is the task's kind of label."""
    if kind == "number":
        return [(value, None) for value in outputs[:, 0].tolist()]
    classes = list(dict.fromkeys(columns))
    if len(classes) < len(columns):
        # Classes that were merged since the training have a column each, and one name.
        names, either = np.array(columns), np.max if kind == "classes" else np.sum
        outputs = np.stack([either(outputs[:, names == name], axis=1) for name in classes], 1)
    labels: list[Any]
    if kind == "classes":
        labels = [[classes[index] for index in np.flatnonzero(row > 0.5)] for row in outputs]
        confidences = np.maximum(outputs, 1 - outputs).prod(1)
    else:
        labels, confidences = [classes[index] for index in outputs.argmax(1)], outputs.max(1)
    return list(zip(labels, confidences.clip(0, 1).tolist(), strict=True))


def checked_vectors(vectors: Any, dimension: int) -> NDArray[np.float32]:
    wanted = f"The model takes vectors of {dimension:,} numbers, one for each item"
    try:
        with np.errstate(over="ignore"):
            rows = np.asarray(vectors, np.float32)
    except (TypeError, ValueError):
        raise ValueError(f"{wanted}.") from None
    if rows.shape == (0,):
        return rows.reshape(0, dimension)
    if rows.ndim != 2 or rows.shape[1] != dimension:
        raise ValueError(f"{wanted}, not an array of shape {rows.shape}.")
    if len(bad := np.flatnonzero(~np.isfinite(rows).all(1))):
        raise ValueError(f"The vector at position {bad[0]} has a value that is not a finite number.")
    return rows


def predictor(folder: Path, kind: str, encode: Callable[[Any], Any]) -> Callable[[Sequence[Any]], list[Any]]:
    card = json.loads((folder / CARD_FILE).read_bytes())
    model = open_session(folder / MODEL_FILE, threads=1)

    def predict(inputs: Sequence[Any]) -> list[Any]:
        if isinstance(inputs, str | dict):
            raise TypeError("The model takes a list of inputs. For one input, pass [input].")
        vectors = checked_vectors(encode(inputs) if len(inputs) else [], card["dimension"])
        outputs = model.run(None, {INPUT: vectors})[0]
        return [label for label, _ in read_outputs(outputs, kind, card["classes"])]

    return predict


def main(predict: Callable[[Sequence[Any]], list[Any]], parse: Callable[[str], Any], usage: str) -> None:
    if len(sys.argv) < 2:
        sys.exit(usage)
    try:
        labels = predict([parse(argument) for argument in sys.argv[1:]])
    except json.JSONDecodeError as error:
        sys.exit(f"An argument is not JSON: {error}. {usage}")
    except (ValueError, OSError) as error:
        sys.exit(str(error))
    for label in labels:
        print(label if isinstance(label, str) else json.dumps(label, ensure_ascii=False))
