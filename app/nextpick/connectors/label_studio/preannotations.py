"""The predictions that a project has of its own, and what their scores say as a model's output."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from nextpick.connectors.label_studio.config import Control, Result

VERSION_PREFIX = "nextpick-"
"""Marks the model versions that the connector has made."""


@dataclass(frozen=True)
class Preannotation:
    result: Result
    """For all of the project's tags."""
    label: Any
    """None if it has no answer for our tag that the project offers."""
    score: float | None


def read_preannotation(
    predictions: Sequence[Mapping[str, Any]], version: str, control: Control
) -> Preannotation | None:
    """The task's prediction of that model version, or else its newest."""
    own = [one for one in predictions if not (one["model_version"] or "").startswith(VERSION_PREFIX)]
    if not own:
        return None
    prediction = max(own, key=lambda one: (one["model_version"] == version, one["id"]))
    listed = prediction["result"] if isinstance(prediction["result"], list) else []
    result = [part for part in listed if isinstance(part, dict)]
    try:
        parts = control.parts(result)
        # A prediction that fills in only other tags does not say that ours has nothing.
        label = control.label(parts) if parts or not result else None
        if label is not None and not set(control.spec.classes_of(label)) <= set(control.classes):
            label = None
    except (KeyError, TypeError, ValueError, AttributeError):
        label = None
    return Preannotation(result, label, _score(prediction))


def confidence(own: Preannotation, control: Control) -> float | None:
    """The lowest score among its parts. A part without a score takes the whole prediction's."""
    scores = [_score(part) or own.score for part in control.parts(own.result)] or [own.score]
    return None if None in scores else min(filter(None, scores))


def model_output(own: Preannotation, text: str, control: Control, classes: list[str]) -> dict[str, Any]:
    """A snapshot's fields, for a pre-annotation that has a label and a confidence."""
    sure = confidence(own, control)
    assert sure is not None
    if control.spec.label == "class":
        # However low its score, the chosen class was the model's likeliest.
        best = min(max(sure, 1.001 / len(classes)), 1) if len(classes) > 1 else 1
        rest = (1 - best) / max(len(classes) - 1, 1)
        return {"probabilities": [best if name == own.label else rest for name in classes]}
    if control.spec.label == "classes":
        sure = max(sure, 0.501)
        return {"probabilities": [sure if name in own.label else 1 - sure for name in classes]}
    scored = [
        (one, _score(part) or own.score or sure)
        for part in control.parts(own.result)
        for one in control.label([part])
    ]
    if control.spec.label == "boxes":
        return {"boxes": [_box(box, score, classes) for box, score in scored]}
    return {"token_probabilities": _words(text, scored, own.score or 1)}


def _box(box: dict[str, Any], score: float, classes: list[str]) -> dict[str, Any]:
    place = {side: box[side] for side in ("x", "y", "width", "height")}
    return place | {"probabilities": [score if name == box["label"] else 0 for name in classes]}


def _words(text: str, spans: Sequence[tuple[dict[str, Any], float]], elsewhere: float) -> list[list[float]]:
    """For each word, the chances that it is marked rightly and wrongly."""
    rows = []
    for word in re.finditer(r"\S+", text):
        over = (score for span, score in spans if span["start"] < word.end() and word.start() < span["end"])
        sure = max(min(over, default=elsewhere), 0.5)
        rows.append([sure, 1 - sure])
    return rows or [[1, 0]]


def _score(scored: Mapping[str, Any]) -> float | None:
    """Any number may be stored, and Label Studio's SDK writes 0 for none."""
    score = scored.get("score")
    return float(score) if isinstance(score, int | float) and 0 < score <= 1 else None
