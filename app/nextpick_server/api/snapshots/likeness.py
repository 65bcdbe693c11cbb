"""Whether an item's new `data` is an update of what it was, or something else under the same id."""

import math
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence, Set
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nextpick.formats.encoding import Encoding
from nextpick.formats.images import IMAGE_SUFFIXES
from nextpick.formats.layout import folded
from nextpick.images import SIZE_KEYS, UnusableImage, decode_image, unpack_data_uri

Data = Mapping[str, Any]

_COMPARED_CHARACTERS = 20_000
_SHINGLE_SIZES = ((12, 2), (24, 3), (200, 5), (2000, 8), (math.inf, 12))
"""By the length of the longer text. The longer two texts are, the more short pieces they share by chance."""
_LEAST_SHARED = 0.5
_PHRASE = 16
_BOILERPLATE_SHARE = 0.1
"""A phrase of so many characters is boilerplate once this share of the items have it."""
_SIGNING = re.compile(
    r"x-(amz|goog)-|s[eptvr]$|sk.{1,3}$|.*(sig|token|expir|policy|key-?(pair-)?id|accessid)", re.I
)
_MOST_PIXELS = 2**23
_THUMBNAIL = (32, 32)


class Background:
    """What a pool's items have in common, such as a mail's footer or a column that is mostly zero.

    Two items that share only that are no more alike than any two.
    """

    def __init__(self, sample: Sequence[Data] = ()) -> None:
        self._sample = [_content(data) for data in sample]
        self._phrases: dict[str, set[str]] = {}

    def rarity(self, name: str, value: Any) -> float:
        """The share of the other items that have another value."""
        others = sum(data.get(name) != value for data in self._sample)
        return min(1, others / (len(self._sample) - 1)) if len(self._sample) > 1 else 1

    def without_boilerplate(self, name: str, text: str) -> str:
        if name not in self._phrases:
            texts = {_normalised(str(data[name])) for data in self._sample if name in data}
            counts = Counter(phrase for own in texts for phrase in set(_shingles(own, _PHRASE)))
            least = max(2, _BOILERPLATE_SHARE * len(texts))
            self._phrases[name] = {phrase for phrase, count in counts.items() if count >= least}
        common, kept, start = self._phrases[name], [], 0
        for at, phrase in enumerate(_shingles(text, _PHRASE) if common else ()):
            if phrase in common:
                kept.append(text[start:at])
                start = at + _PHRASE
        return " ".join("".join([*kept, text[start:]]).split())


def is_another_item(
    old: Data, new: Data, encoding: Encoding | None, background: Background | None = None
) -> bool:
    """`encoding` names the feature columns of a table. Without text or image, all fields count as such."""
    background, blanked = background or Background(), {name for name in new if new[name] in (None, "")}
    old, new = _content(old), _content(new)
    # Otherwise the next upload could put anything in its place.
    if blanked & old.keys() & {"text", "image"}:
        return True
    if not old or not new:
        return False
    if not (shared := old.keys() & new.keys()):
        return True
    if "image" in shared and not _is_same_image(str(old["image"]), str(new["image"])):
        return True
    plain = encoding is None and shared.isdisjoint(("text", "image"))
    text = _longest_prose(old, shared) if plain else "text"
    if text in shared and not _is_edit(str(old[text]), str(new[text]), text, background):
        return True
    if encoding is not None:
        free_text = {folded(feature.name): feature.kind == "text" for feature in encoding.features}
    else:
        free_text = dict.fromkeys(shared if plain else (), True)
    columns = shared & free_text.keys()
    changed = {n for n in columns if not _is_same_value(old[n], new[n], free_text[n], n, background)}
    if 2 * len(changed) > len(columns):
        return True
    if len(changed) < 2:
        return False
    rarity = {name: background.rarity(name, old[name]) for name in columns}
    return 2 * sum(rarity[name] for name in changed) > sum(rarity.values())


def _content(data: Data) -> dict[str, Any]:
    return {folded(name): v for name, v in data.items() if v not in (None, "") and name not in SIZE_KEYS}


def _longest_prose(data: Data, names: Set[str]) -> str | None:
    """The field that is the item's text under another name."""
    prose = [name for name in sorted(names) if isinstance(data[name], str) and data[name].count(" ") >= 3]
    return max(prose, key=lambda name: len(data[name]), default=None)


def _is_same_value(old: Any, new: Any, free_text: bool, name: str, background: Background) -> bool:
    if isinstance(old, str) and isinstance(new, str) and free_text:
        if "://" in old and " " not in old:
            return _unsigned(old) == _unsigned(new)
        return _is_edit(old, new, name, background)
    try:
        # One file format rounds a number, and another writes it as text.
        return old == new or math.isclose(float(old), float(new), rel_tol=1e-4)
    except (TypeError, ValueError, OverflowError):
        return str(old).casefold() == str(new).casefold()


def _is_edit(old: str, new: str, name: str, background: Background) -> bool:
    """Most of the shorter text is in the longer one, whatever its case and punctuation."""
    if old == new:
        return True
    whole = [_normalised(text) for text in (old, new)]
    if not all(whole):
        return old.strip() in new or new.strip() in old
    own = [background.without_boilerplate(name, text) for text in whole]
    shorter, longer = sorted((f" {text} " for text in (own if all(own) else whole)), key=len)
    if len(shorter) <= _PHRASE and len(longer) > 3 * len(shorter):
        # A word or two occur in any text.
        return longer.startswith(shorter)
    size = min(len(shorter), next(size for most, size in _SHINGLE_SIZES if len(longer) <= most))
    few, many = (set(_shingles(text, size)) for text in (shorter, longer))
    return len(few & many) >= _LEAST_SHARED * len(few)


def _normalised(text: str) -> str:
    return " ".join(re.findall(r"\w+", text[:_COMPARED_CHARACTERS].casefold()))


def _shingles(text: str, size: int) -> Iterator[str]:
    return (text[at : at + size] for at in range(len(text) - size + 1))


def moves_spans(old: Data, new: Data, spans: Sequence[Mapping[str, Any]]) -> bool:
    """After such an edit a span would mark other characters than its annotator did."""
    before, after = old.get("text"), new.get("text")
    if not isinstance(before, str) or not isinstance(after, str):
        return False
    return any(before[s["start"] : s["end"]].lower() != after[s["start"] : s["end"]].lower() for s in spans)


def _is_same_image(old: str, new: str) -> bool:
    inline = [image.startswith("data:") for image in (old, new)]
    if old == new or not any(inline):
        return _unsigned(old) == _unsigned(new)
    if not all(inline):
        # An image that takes the place of its own address looks like this, and the API fetches nothing.
        return True
    try:
        before, after = _thumbnail(old), _thumbnail(new)
    except (UnusableImage, ImportError):
        return False
    # Scaling and compression move a pixel by little, compared with the picture's own contrast.
    return bool(np.sqrt(np.mean((before - after) ** 2)) <= 2 + 0.1 * before.std((0, 1)).mean())


def _thumbnail(uri: str) -> NDArray[np.float32]:
    return np.asarray(decode_image(unpack_data_uri(uri), _MOST_PIXELS).resize(_THUMBNAIL), np.float32)


def _unsigned(address: str) -> tuple[str, set[str]]:
    """Without the parts of its query that only grant access. A query can also be what names the image."""
    path, _, query = address.partition("?")
    parts = [] if path.lower().endswith(IMAGE_SUFFIXES) and "=http" not in query else query.split("&")
    return path, {part for part in parts if part and not _SIGNING.match(part.partition("=")[0][:100])}


def are_other_rows(old: NDArray[np.float64], new: NDArray[np.float64]) -> NDArray[np.bool_]:
    """For a wide table, whose rows are pixels or counts. A column that is zero in both says nothing."""
    margin = 1e-4 * np.maximum(np.abs(old), np.abs(new)).max(1, keepdims=True)
    filled = (np.abs(old) > margin) | (np.abs(new) > margin)
    return np.asarray(2 * (np.abs(old - new) > margin).sum(1) > filled.sum(1))
