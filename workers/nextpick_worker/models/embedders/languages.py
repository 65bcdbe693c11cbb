"""Notices texts that a model cannot read. Their vectors would look like any others, and mean nothing."""

import re
from collections.abc import Sequence
from functools import cache
from typing import Any, TypeVar

from nextpick.embedders.files import require_extra
from nextpick.embedders.networks import Network
from nextpick.embedders.text_network import TextNetwork
from nextpick_server.core.settings import DEFAULT_EMBEDDERS, MULTILINGUAL_EMBEDDER

T = TypeVar("T")

SAMPLE = 256
CHARACTERS = 300
"""How much of a text is looked at."""
# Of the texts. Fewer are not worth a model that is five times the size.
_ENOUGH = 0.1
# How many times likelier than English another language has to be.
_ODDS = 300
_ONLY_ENGLISH = re.compile("the|and|you|your|with|that|this|what|why|how|not|from|were|my|please", re.I)
_LAST_LATIN = "\u024f"


def sample(values: Sequence[T]) -> Sequence[T]:
    """About `SAMPLE` of the values, from all over a pool."""
    return values[:: max(1, len(values) // SAMPLE)]


def need_multilingual(texts: Sequence[str]) -> bool:
    require_extra()
    return _share([_is_foreign(text[:CHARACTERS]) for text in texts]) >= _ENOUGH


def warning(model: str, network: Network, texts: Sequence[str]) -> str | None:
    starts = [text[:CHARACTERS] for text in texts]
    only_english = model == DEFAULT_EMBEDDERS["text"]
    unread = [(only_english and _is_foreign(text)) or _is_unknown(network, text) for text in starts]
    if _share(unread) < _ENOUGH:
        return None
    advice = "" if model == MULTILINGUAL_EMBEDDER else f", such as {MULTILINGUAL_EMBEDDER}"
    return (
        f"The model {model} cannot read {sum(unread)} of {len(unread)} sampled texts, so their vectors mean "
        f"little. Choose a model for their language{advice}."
    )


def _share(flags: Sequence[bool]) -> float:
    return sum(flags) / max(1, len(flags))


def _is_unknown(network: Network, text: str) -> bool:
    """Whether half of its tokens are not in the model's vocabulary."""
    if not isinstance(network, TextNetwork) or network.splitter is None:
        return False
    tokens = network.splitter.encode(text, add_special_tokens=False).ids
    return _share([token == network.tokenizer.unk_token_id for token in tokens]) >= 0.5


def _is_foreign(text: str) -> bool:
    words = re.findall(r"[^\W\d_]+", text)
    if _share([letter > _LAST_LATIN for word in words for letter in word]) > 0.5:
        return True
    # A name or a code is in no language.
    if len(set(words)) < 3:
        return False
    # The identifier takes as long as embedding the text does.
    if len({word.lower() for word in words if _ONLY_ENGLISH.fullmatch(word)}) >= 2:
        return False
    chances = dict(_identifier().rank(text))
    return bool(max(chances.values()) > _ODDS * chances["en"])


@cache
def _identifier() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
