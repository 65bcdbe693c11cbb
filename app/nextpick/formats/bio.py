"""Between a tag for each token, as in CoNLL, and spans of a text."""

import re
import unicodedata
from bisect import bisect_left
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

TAG = re.compile(r"O|[BIESLU]-.+")
TOKENIZED = "pretokenized"
"""In an item's metadata: its text is tokens with a space between them."""

# Punctuation, and the scripts that put no spaces between words: Thai, Lao, Tibetan, Myanmar, Khmer and CJK.
_ALONE = (
    r"!-/:-@\[-`{-~¡«»¿\u2010-\u205e\u0e00-\u109f\u1780-\u17ff\u2e80-\u312f\u3190-\ua4cf\uf900-\ufaff"
    r"\ufe30-\ufe4f\uff00-\uff0f\uff1a-\uff20\uff3b-\uff40\uff5b-\uff9f\U00020000-\U0003ffff"
)
_TOKEN = re.compile(rf"[^\s{_ALONE}]+|\S")

Span = dict[str, Any]


def sentence(tokens: Sequence[str], tags: Sequence[str] | None) -> dict[str, Any]:
    """An item's fields. It reads IOB1, IOB2, BIOES and BILOU, and a bare class as `I-`."""
    spans: list[Span] = []
    start, going = 0, None
    for token, tag in zip(tokens, tags or (), strict=False):
        place, name = (tag[0], tag[2:]) if TAG.fullmatch(tag) else ("I", tag)
        if name and name == going and place in "IEL":
            spans[-1]["end"] = start + len(token)
        elif name:
            spans.append({"start": start, "end": start + len(token), "label": name})
        start, going = start + len(token) + 1, name if place in "BI" else None
    return {"text": " ".join(tokens), "label": None if tags is None else spans, "metadata": {TOKENIZED: True}}


def token_places(text: str, spans: Sequence[Span], *, tokenized: bool) -> list[tuple[int, int]]:
    """A token also ends wherever a span starts or ends, so that no span moves."""
    edges = {span[edge] for span in spans for edge in ("start", "end")}
    words: list[tuple[int, int]] = []
    for word in re.finditer(r"[^ \t\r\n]+" if tokenized else _TOKEN, text):
        # A vowel sign or a tone mark belongs to the letter before it.
        joins = words and words[-1][1] == word.start() and unicodedata.category(word[0][0])[0] == "M"
        words.append((words.pop()[0] if joins else word.start(), word.end()))
    cuts = ([start, *sorted(edges.intersection(range(start + 1, end))), end] for start, end in words)
    return [place for own in cuts for place in pairwise(own)]


def tags_of(places: Sequence[tuple[int, int]], spans: Sequence[Span]) -> tuple[list[str], int]:
    """IOB2 tags, and how many spans they lack: of those that overlap, the longest is kept."""
    tags, lost = ["O"] * len(places), 0
    for span in sorted(spans, key=lambda span: span["start"] - span["end"]):
        inside = range(bisect_left(places, (span["start"],)), bisect_left(places, (span["end"],)))
        # A longer span cannot lie within this one, so an overlap takes in one of its ends.
        if not inside or tags[inside[0]] != "O" or tags[inside[-1]] != "O":
            lost += 1
            continue
        for at in inside:
            tags[at] = f"{'B' if at == inside[0] else 'I'}-{span['label']}"
    return tags, lost
