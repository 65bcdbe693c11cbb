"""Reads a text in windows that fit the encoder, and joins their vectors into one."""

import json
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


class Windows(NamedTuple):
    texts: list[str]
    tokens: list[int]
    is_cut: bool


def split_text(tokenizer: Any, size: int, max_tokens: int | None, text: str) -> Windows:
    """Into windows of at most `size` tokens. Without `max_tokens` there is one, which the encoder cuts."""
    # The encoder's own tokens take a part of its length, so one window needs some characters to spare.
    start = text[: max(max_tokens or 0, 2 * size) * CHARACTERS_PER_TOKEN]
    encoding = tokenizer.encode(start, add_special_tokens=False)
    count = min(len(encoding), max(max_tokens or 0, size))
    is_cut = count < len(encoding) or len(start) < len(text)
    if count <= size:
        return Windows([start], [max(count, 1)], is_cut)
    offsets, words, cuts = encoding.offsets, encoding.word_ids, [0]
    while (end := cuts[-1] + size) < count:
        cuts.append(next((at for at in range(end, end - size // 4, -1) if words[at] != words[at - 1]), end))
    starts = [0, *(offsets[cut][0] for cut in cuts[1:])]
    ends = [*starts[1:], offsets[count - 1][1]]
    pieces = [start[first:last].strip() for first, last in zip(starts, ends, strict=True)]
    return Windows(pieces, np.diff([*cuts, count]).tolist(), is_cut)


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
    split = partial(split_text, tokenizer, settings["window"], settings["max_tokens"])

    def run(windows: Sequence[str]) -> NDArray[np.float32]:
        rows = []
        for window in windows:
            encoding = tokenizer.encode(settings["prompt"] + window, add_special_tokens=False)
            encoding.truncate(settings["length"] - tokenizer.num_special_tokens_to_add(False))
            rows.append(tokenizer.post_process(encoding).ids)
        mask = np.arange(max(map(len, rows))) < np.array([[len(row)] for row in rows])
        ids = np.full(mask.shape, settings["padding"], np.int64)
        ids[mask] = np.concatenate(rows)
        return np.asarray(model.run(None, {"input_ids": ids, "attention_mask": mask.astype(np.int64)})[0])

    return lambda texts: join_windows([split(text) for text in checked_texts(texts)], run, 1024)


def checked_texts(texts: Sequence[Any]) -> Sequence[str]:
    for position, text in enumerate(texts):
        if not isinstance(text, str) or not text.strip():
            raise ValueError(f"The input at position {position} is no usable text.")
    return texts
