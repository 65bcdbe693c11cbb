"""A vector for each word of a text, from the states of a transformer's tokens."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import layer_norm

from nextpick.embedders.placement import TURN
from nextpick.embedders.vectors import placed

WINDOW, OVERLAP = 256, 48
"""These count tokens. A longer text is read in windows that overlap."""
SECTION_CHARACTERS = 50_000
LEAST_CHANCE = 1e-3
_CPU_TOKENS, _GPU_TOKENS = 2048, 32_768
"""The tokens in one batch."""
_PROBE = "On 3 May, Dr. Ada Okafor flew from Lagos to São Paulo for the UN, and wrote: “so tired!”"
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
# Where a script has no spaces, each character is a word. So is each sign.
_WORD = rf"(?V1)[[\p{{L}}\p{{N}}]--[{_UNSPACED}]][[\p{{L}}\p{{M}}\p{{N}}]--[{_UNSPACED}]]*|(?!\s)\X"


@dataclass(frozen=True)
class Words:
    offsets: NDArray[np.int32]
    """(words, 2): the start and end of each, in code points."""
    vectors: NDArray[np.float16]
    is_whole: bool = True
    """False if the text goes on."""

    @property
    def nbytes(self) -> int:
        return self.offsets.nbytes + self.vectors.nbytes


def split_words(text: str) -> NDArray[np.int32]:
    import regex

    return np.array([found.span() for found in regex.finditer(_WORD, text)], np.int32).reshape(-1, 2)


def sections(text: str) -> Iterator[tuple[int, str]]:
    """Parts of at most `SECTION_CHARACTERS` with their starts, cut at a line's end or a space if possible."""
    start = 0
    while start < len(text):
        end = start + SECTION_CHARACTERS
        if end < len(text):
            cuts = (text.rfind(gap, end - 2000, end) + 1 for gap in "\n ")
            end = next(filter(None, cuts), end)
        yield start, text[start:end]
        start = end


def spelling(text: str, offsets: NDArray[np.int32]) -> NDArray[np.float32]:
    """How each word and its two neighbours are written. Most sentence encoders do not see capitals."""
    words = [text[start:end] for start, end in offsets.tolist()]
    own = np.zeros((len(words) + 2, 9), np.float32)
    for at, (word, start) in enumerate(zip(words, offsets[:, 0].tolist(), strict=True), 1):
        own[at] = (
            *(word.istitle(), word.isupper(), word.islower(), word.isdigit(), not word[0].isalnum()),
            *(word == "@", word == "#", word in ".!?", start > 0 and not text[start - 1].isspace()),
        )
    capitals = np.full((len(words), 1), own[:, :2].sum() / max(len(words), 1), np.float32)
    return np.hstack([own[1:-1], own[:-2], own[2:], capitals])


class WordEncoder:
    """A word's vector is the mean state of its tokens, its `spelling`, and a tagger's scores for its tags."""

    batch_size = 1024

    def __init__(self, model: Any, tokenizer: Any, length: int, tags: Sequence[str] = ()) -> None:
        if not tokenizer.is_fast:
            raise ValueError("its tokenizer does not say where each token lies")
        self.model, self.tags, self._tokenizer = model, list(tags), tokenizer
        self._length = min(length, WINDOW)
        self.probes = [tokenizer(_PROBE, truncation=True, max_length=self._length)["input_ids"]]
        self.dimension: int = self(self.probes).shape[1]
        self.width = self.dimension + spelling("", split_words("")).shape[1]
        """The width of a word's vector. `dimension` is the width of a token's."""
        self.weights = int(model.num_parameters(exclude_embeddings=True))

    @torch.inference_mode()
    def __call__(self, windows: Sequence[list[int]]) -> Tensor:
        """A row for each token of each window."""
        rows = [torch.tensor(window) for window in windows]
        pad = torch.nn.utils.rnn.pad_sequence
        ids = pad(rows, True, self._tokenizer.pad_token_id or 0).to(self.model.device)
        mask = pad([torch.ones_like(row) for row in rows], True).to(self.model.device)
        output = self.model(input_ids=ids, attention_mask=mask, output_hidden_states=bool(self.tags))
        states = output.hidden_states[-1] if self.tags else output.last_hidden_state
        states = layer_norm(states, states.shape[-1:])
        if self.tags:
            states = torch.cat([states, output.logits.softmax(2)], 2)
        return states[mask == 1].nan_to_num(0, 0, 0)

    def read(
        self,
        texts: Sequence[str],
        device: str,
        tick: Callable[[], None] = lambda: None,
        *,
        fast: bool = False,
    ) -> list[Words]:
        """Each text should be one of `sections`, since all its tokens' states are held at once."""
        with TURN:
            split = self._tokenizer(
                list(texts),
                truncation=True,
                max_length=self._length,
                stride=min(OVERLAP, self._length // 4),
                return_overflowing_tokens=True,
                return_offsets_mapping=True,
            )
        windows, placement = split["input_ids"], placed(self, device, fast=fast)
        offsets = [split_words(text) for text in texts]
        sums = [torch.zeros(len(own), self.dimension + 1) for own in offsets]
        waiting = sorted((at for at, ids in enumerate(windows) if ids), key=lambda at: -len(windows[at]))
        while waiting:
            tick()
            tokens = _CPU_TOKENS if placement.device == "cpu" else _GPU_TOKENS
            count = max(1, tokens // len(windows[waiting[0]]))
            batch, waiting = waiting[:count], waiting[count:]
            states = placement([windows[at] for at in batch]).split([len(windows[at]) for at in batch])
            for at, own in zip(batch, states, strict=True):
                text = split["overflow_to_sample_mapping"][at]
                self._add(sums[text], offsets[text], np.array(split["offset_mapping"][at]), own)
        return [self._words(*each) for each in zip(texts, offsets, sums, strict=True)]

    def _add(self, sums: Tensor, words: NDArray[np.int32], tokens: NDArray[np.int64], states: Tensor) -> None:
        """Adds to each word the states of the tokens that overlap it. The last column counts them."""
        first = np.searchsorted(words[:, 1], tokens[:, 0], "right")
        counts = (np.searchsorted(words[:, 0], tokens[:, 1]) - first).clip(0)
        token = np.repeat(np.arange(len(tokens)), counts)
        word = first[token] + np.arange(len(token)) - (counts.cumsum() - counts)[token]
        added = torch.cat([states, torch.ones(len(states), 1)], 1)[token]
        if self.tags:
            # A tagger is trained on the first token of a word only.
            added[tokens[token, 0] > words[word, 0], -1 - len(self.tags) : -1] = 0
        sums.index_add_(0, torch.from_numpy(word), added)

    def _words(self, text: str, offsets: NDArray[np.int32], sums: Tensor) -> Words:
        states, tags = sums[:, :-1].split([self.dimension - len(self.tags), len(self.tags)], 1)
        scores = (tags / tags.sum(1, keepdim=True).clamp_min(1e-9)).clamp_min(LEAST_CHANCE).log()
        parts = [states / sums[:, -1:].clamp_min(1), torch.from_numpy(spelling(text, offsets)) * 4, scores]
        return Words(offsets, torch.cat(parts, 1).half().numpy())
