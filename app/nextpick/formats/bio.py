"""Between a tag for each token, as in CoNLL, and spans of a text."""

import re
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

TAG = re.compile(r"O|[BIESLU]-.+")
TOKENIZED = "pretokenized"
"""In an item's metadata: its text is tokens with a space between them."""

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
    places: list[tuple[int, int]] = []
    for word in re.finditer(r"[^ \t\r\n]+" if tokenized else r"[^\s!-/:-@\[-`{-~]+|\S", text):
        cuts = [word.start(), *sorted(edges.intersection(range(word.start() + 1, word.end()))), word.end()]
        places += pairwise(cuts)
    return places


def tags_of(places: Sequence[tuple[int, int]], spans: Sequence[Span]) -> tuple[list[str], int]:
    """IOB2 tags, and how many spans they lack: of those that overlap, the longest is kept."""
    tags, lost = ["O"] * len(places), 0
    for span in sorted(spans, key=lambda span: span["start"] - span["end"]):
        inside = [at for at, (start, end) in enumerate(places) if span["start"] <= start < end <= span["end"]]
        if not inside or any(tags[at] != "O" for at in inside):
            lost += 1
            continue
        for at in inside:
            tags[at] = f"{'B' if at == inside[0] else 'I'}-{span['label']}"
    return tags, lost
