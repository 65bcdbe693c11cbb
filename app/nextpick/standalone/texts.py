"""Reads a text in windows that fit the encoder, and joins their vectors into one."""

import json
import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nextpick.standalone.runtime import ENCODER_FILE, PREPROCESSING_FILE, Encoder, open_session, unit_rows

TOKENIZER_FILE = "tokenizer.json"
# A tokenizer reads the whole text before it cuts it, at some hundred bytes of memory a character.
CHARACTERS_PER_TOKEN = 32
_FEW_WORDS = re.compile(r".{1,40}(?=\s|$)|.{1,40}", re.DOTALL)


class Windows(NamedTuple):
    texts: list[str]
    tokens: list[int]
    is_cut: bool


def split_text(tokenizer: Any, size: int, max_tokens: int | None, text: str) -> Windows:
    """Into windows of at most `size` tokens. Without `max_tokens` there is one, which the encoder cuts."""
    # The encoder's own tokens take a part of its length, so one window needs some characters to spare.
    start = text[: max(max_tokens or 0, 2 * size) * CHARACTERS_PER_TOKEN]
    texts, tokens, is_cut = [""], [0], len(start) < len(text)
    # Since version 1, tokenizers does not say where a token lies. So a few words are counted at a time.
    for words in _FEW_WORDS.findall(start):
        count = len(tokenizer.encode(words, add_special_tokens=False))
        if sum(tokens) + count > max(max_tokens or 0, size):
            is_cut = True
            break
        if tokens[-1] + count > size and tokens[-1]:
            texts, tokens = [*texts, ""], [*tokens, 0]
        texts[-1] += words
        tokens[-1] += count
    if len(texts) == 1:
        return Windows([start], [max(tokens[0], 1)], is_cut)
    return Windows([window.strip() for window in texts], tokens, is_cut)


def join_windows(split: Sequence[Windows], run: Encoder, batch_tokens: int) -> NDArray[np.float32]:
    """A unit vector for each text. `run` embeds a batch of windows, and meets each window only once."""
    sizes = {text: size for own in split for text, size in zip(own.texts, own.tokens, strict=True)}
    # A batch is padded to its longest window.
    order = sorted(sizes, key=sizes.__getitem__, reverse=True)
    vectors: dict[str, NDArray[np.float32]] = {}
    while (done := len(vectors)) < len(order):
        batch = order[done : done + max(1, batch_tokens // (sizes[order[done]] + 2))]
        vectors.update(zip(batch, unit_rows(run(batch)), strict=True))
    # By the root of its length, a short last window still counts, as after a long disclaimer it must.
    sums = [np.sqrt(own.tokens, dtype=np.float32) @ [vectors[text] for text in own.texts] for own in split]
    return unit_rows(np.stack(sums))


def text_encoder(folder: Path) -> Encoder:
    from tokenizers import Tokenizer

    settings = json.loads((folder / PREPROCESSING_FILE).read_bytes())
    tokenizer, model = Tokenizer.from_file(str(folder / TOKENIZER_FILE)), open_session(folder / ENCODER_FILE)
    if hasattr(tokenizer, "compile"):
        tokenizer = tokenizer.compile()
    split = partial(split_text, tokenizer, settings["window"], settings["max_tokens"])

    def run(windows: Sequence[str]) -> NDArray[np.float32]:
        rows = []
        for window in windows:
            ids = tokenizer.encode(settings["prompt"] + window).ids
            end = len(ids) - settings["closing_tokens"]
            rows.append(ids[: min(end, settings["length"] - settings["closing_tokens"])] + ids[end:])
        mask = np.arange(max(map(len, rows))) < np.array([[len(row)] for row in rows])
        padded = np.full(mask.shape, settings["padding"], np.int64)
        padded[mask] = np.concatenate(rows)
        return np.asarray(model.run(None, {"input_ids": padded, "attention_mask": mask.astype(np.int64)})[0])

    return lambda texts: join_windows([split(text) for text in checked_texts(texts)], run, 1024)


def checked_texts(texts: Sequence[Any]) -> Sequence[str]:
    for position, text in enumerate(texts):
        if not isinstance(text, str) or not text.strip():
            raise ValueError(f"The input at position {position} is no usable text.")
    return texts
