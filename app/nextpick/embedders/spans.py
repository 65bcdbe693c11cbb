"""From words' tags to spans. Tag 0 is outside, 2c + 1 begins class c, and 2c + 2 continues it."""

from collections.abc import Sequence
from itertools import groupby
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nextpick.embedders.words import SECTION_CHARACTERS, WordEncoder, sections
from nextpick.inference import OnnxModel, Prediction

Span = dict[str, Any]


def decode(
    offsets: NDArray[np.int32], probabilities: NDArray[np.float32], classes: Sequence[str]
) -> list[Span]:
    """A span's confidence is that of its least sure word."""
    begins, continues = probabilities[:, 1::2], probabilities[:, 2::2]
    by_class = np.hstack([probabilities[:, :1], begins + continues])
    best, spans = by_class.argmax(1) - 1, list[Span]()
    for at in np.flatnonzero(best >= 0).tolist():
        index = int(best[at])
        start, end = offsets[at].tolist()
        confidence = min(1.0, round(float(by_class[at, index + 1]), 4))
        if at and best[at - 1] >= 0 and continues[at].sum() >= begins[at].sum():
            last = spans[-1]
            last.update(end=end, confidence=min(last["confidence"], confidence))
        else:
            spans.append({"start": start, "end": end, "label": classes[index], "confidence": confidence})
    return spans


def predict(model: OnnxModel, encoder: WordEncoder, texts: Sequence[str], device: str) -> list[Prediction]:
    """For texts of any length. The confidence is the product of that of each word's tag."""
    pieces = [(at, start, part) for at, text in enumerate(texts) for start, part in sections(text)]
    spans, confidences = [list[Span]() for _ in texts], np.ones(len(texts))
    ends = np.cumsum([len(part) for *_, part in pieces]) // SECTION_CHARACTERS
    for _, group in groupby(zip(ends, pieces, strict=True), lambda pair: pair[0]):
        places, starts, parts = zip(*(piece for _, piece in group), strict=True)
        for at, start, words in zip(places, starts, encoder.read(parts, device), strict=True):
            probabilities = model.outputs(words.vectors)
            confidences[at] *= probabilities.max(1).prod()
            for span in decode(words.offsets + start, probabilities, model.card.classes):
                spans[at].append({name: span[name] for name in ("start", "end", "label")})
    return list(map(Prediction, spans, confidences.clip(0, 1).tolist()))
