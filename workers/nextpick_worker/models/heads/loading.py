"""Loads what reads an item for a head: the pool's embedder, or the pretrained model that the pool names."""

import copy
from collections.abc import Callable
from functools import lru_cache
from typing import Any, TypeVar

from nextpick.inference import Card
from nextpick_engine.errors import SelectionError
from nextpick_server.core.settings import Settings
from nextpick_worker.models.embedders import networks
from nextpick_worker.models.embedders.files import ModelFiles, locate
from nextpick_worker.models.embedders.image_network import ImageNetwork
from nextpick_worker.models.embedders.text_networks import PooledTransformer
from nextpick_worker.models.embedders.weights import load_whole
from nextpick_worker.models.heads.patches import Detector, PatchEncoder
from nextpick_worker.models.heads.words import WINDOW, WordEncoder

T = TypeVar("T")


@lru_cache(maxsize=2)
def word_encoder(files: ModelFiles, remote_code: bool, is_tagger: bool) -> WordEncoder:
    def of_tagger() -> WordEncoder:
        from transformers import AutoModelForTokenClassification, AutoTokenizer

        model, _ = load_whole(AutoModelForTokenClassification, files.folder, trust_remote_code=remote_code)
        tokenizer = AutoTokenizer.from_pretrained(files.folder, trust_remote_code=remote_code)
        tags = [model.config.id2label[index] for index in range(model.config.num_labels)]
        length = min(tokenizer.model_max_length, getattr(model.config, "max_position_embeddings", WINDOW))
        return WordEncoder(model.float(), tokenizer, length, tags)

    def of_embedder() -> WordEncoder:
        network = networks.load(files, remote_code)
        assert not isinstance(network, ImageNetwork)
        whole = network.model if isinstance(network, PooledTransformer) else network.model.transformers_model
        if whole is None:
            raise ValueError("it is no transformer")
        return WordEncoder(_lower_half(whole), network.tokenizer, network.length)

    if is_tagger:
        return _explained(of_tagger, f"{files.name!r} cannot be used as a named-entity model")
    return _explained(of_embedder, f"The embedder {files.name!r} gives no vectors for words")


@lru_cache(maxsize=2)
def patch_encoder(files: ModelFiles, remote_code: bool) -> PatchEncoder:
    network = networks.load(files, remote_code)
    assert isinstance(network, ImageNetwork)
    failure = f"The embedder {files.name!r} gives no vectors for patches"
    return _explained(lambda: PatchEncoder(network.model, network.processor), failure)


@lru_cache(maxsize=1)
def detector(files: ModelFiles, remote_code: bool) -> Detector:
    def load() -> Detector:
        from transformers import AutoImageProcessor, AutoModelForObjectDetection

        model, _ = load_whole(AutoModelForObjectDetection, files.folder, trust_remote_code=remote_code)
        processor = AutoImageProcessor.from_pretrained(files.folder, trust_remote_code=remote_code)
        return Detector(model.float(), processor)

    return _explained(load, f"{files.name!r} cannot be used as a detector")


def exported_word_encoder(card: Card) -> WordEncoder:
    """The user is the operator here, so any model is allowed."""
    embedder, remote_code = card.embedder, Settings().embedder_code
    assert embedder is not None
    files = locate(embedder.model, embedder.revision, remote_code, legacy=embedder.method is None)
    if files.revision != embedder.revision:
        raise SelectionError(f"The files in {files.name} are not those that the model was trained with.")
    return word_encoder(files, remote_code, card.embedder_is_tagger)


def _lower_half(whole: Any) -> Any:
    """A sentence encoder's upper layers blur the words into the sentence, and would double the work."""
    config = copy.deepcopy(whole.config)
    config.num_hidden_layers = max(1, config.num_hidden_layers // 2)
    half = type(whole)(config)
    half.load_state_dict(whole.state_dict(), strict=False)
    return half.eval()


def _explained(load: Callable[[], T], failure: str) -> T:
    import transformers

    transformers.logging.set_verbosity_error()
    try:
        with networks.TURN:
            return load()
    except SelectionError:
        raise
    # A model of another kind, or a damaged one, can fail anywhere inside transformers.
    except Exception as error:
        raise SelectionError(f"{failure}: {' '.join(str(error).split())[:300]}") from None
