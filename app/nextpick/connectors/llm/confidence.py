"""The probability of a model's answer, from those of its tokens."""

import json
import math
from collections.abc import Sequence
from os.path import commonprefix
from typing import NamedTuple


class Token(NamedTuple):
    text: bytes
    logprob: float
    alternatives: dict[bytes, float]
    """The likeliest tokens at its place, with their log-probabilities."""


def confidence_of(
    tokens: Sequence[Token], names: Sequence[str], others: Sequence[str], *, several: bool
) -> float | None:
    """The product over the tokens at which another answer was ruled out. None if they cannot be found.

    Doubt about spaces and punctuation is no doubt about the class. So another way to write the same answer
    counts for it, and a token that leads to no valid answer is left out of the total.
    """
    pieces = [_squeezed(token.text) for token in tokens]
    whole = b"".join(pieces)
    rivals = _rivals(whole, names, others, several=several)
    if not rivals:
        return None
    forks = {len(commonprefix([whole, rival])) for rival in rivals}  # noqa: RUF071 (these are no paths)
    confidence, start = 1.0, 0
    for token, piece in zip(tokens, pieces, strict=True):
        if not forks.isdisjoint(range(start, start + len(piece))):
            agreeing, invalid = _probability(token.logprob), 0.0
            for text, logprob in token.alternatives.items():
                path = whole[:start] + _squeezed(text)
                if text == token.text:
                    continue
                if len(path) > start and whole.startswith(path):
                    agreeing += _probability(logprob)
                elif len(path) == start or not any(r.startswith(path) or path.startswith(r) for r in rivals):
                    invalid += _probability(logprob)
            confidence *= agreeing / max(1 - invalid, agreeing, 1e-12)
        start += len(piece)
    return round(confidence, 6)


def _rivals(whole: bytes, names: Sequence[str], others: Sequence[str], *, several: bool) -> list[bytes]:
    """How each different answer would begin, up to just past where it departs from this one."""
    rivals, end = [], len(whole)
    if several:
        if (end := whole.rfind(b"]")) < 0:
            return []
        if others:
            rivals.append(whole[:end] + (b"," if names else b'"'))
    spelled = [_spelled(name) for name in others]
    for name in map(_spelled, reversed(names)):
        if (start := whole.rfind(name, 0, end)) < 0:
            return []
        closing = whole[start + len(name) :][:1]
        rivals += [whole[:start] + other + closing for other in spelled]
        if several:
            rivals.append(whole[:start].removesuffix(b'"').removesuffix(b",") + b"]")
        end = start
    return rivals


def _spelled(name: str) -> bytes:
    return _squeezed(json.dumps(name, ensure_ascii=False)[1:-1].encode())


def _squeezed(text: bytes) -> bytes:
    return b"".join(text.split())


def _probability(logprob: float) -> float:
    return math.exp(min(logprob, 0))
