"""Loads what gives a vector for each word: a text embedder, or a named-entity model."""

import copy
from functools import lru_cache
from typing import Any

from nextpick.embedders import networks
from nextpick.embedders.files import ModelFiles
from nextpick.embedders.placement import TURN
from nextpick.embedders.text_network import TextNetwork
from nextpick.embedders.weights import load_whole
from nextpick.embedders.words import WINDOW, WordEncoder


@lru_cache(maxsize=2)
def word_encoder(files: ModelFiles, remote_code: bool, is_tagger: bool) -> WordEncoder:
    if is_tagger:
        with networks.loading(f"{files.name!r} cannot be used as a named-entity model"):
            return _of_tagger(files, remote_code)
    network = networks.load(files, remote_code)
    with networks.loading(f"The embedder {files.name!r} gives no vectors for words"), TURN:
        if not isinstance(network, TextNetwork) or (whole := network.model.transformers_model) is None:
            raise ValueError("it is no transformer for texts")
        return WordEncoder(_lower_half(whole), network.tokenizer, network.length)


def _of_tagger(files: ModelFiles, remote_code: bool) -> WordEncoder:
    from transformers import AutoModelForTokenClassification, AutoTokenizer

    model, _ = load_whole(AutoModelForTokenClassification, files.folder, trust_remote_code=remote_code)
    tokenizer = AutoTokenizer.from_pretrained(files.folder, trust_remote_code=remote_code)
    tags = [model.config.id2label[index] for index in range(model.config.num_labels)]
    length = min(tokenizer.model_max_length, getattr(model.config, "max_position_embeddings", WINDOW))
    return WordEncoder(model.float(), tokenizer, length, tags)


def _lower_half(whole: Any) -> Any:
    """A sentence encoder's upper layers blur the words into the sentence, and would double the work."""
    config = copy.deepcopy(whole.config)
    config.num_hidden_layers = max(1, config.num_hidden_layers // 2)
    half = type(whole)(config)
    half.load_state_dict(whole.state_dict(), strict=False)
    return half.eval()
