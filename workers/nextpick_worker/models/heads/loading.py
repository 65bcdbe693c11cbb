"""Loads what reads an item for a head: the pool's embedder, or the pretrained model that the pool names."""

from functools import lru_cache

from nextpick.embedders import networks, word_models
from nextpick.embedders.files import ModelFiles
from nextpick.embedders.image_network import ImageNetwork, load_processor
from nextpick.embedders.placement import TURN
from nextpick.embedders.weights import load_whole
from nextpick_worker.models.embedders.pinned import as_selection_error
from nextpick_worker.models.heads.patches import Detector, PatchEncoder

word_encoder = as_selection_error()(word_models.word_encoder)


@lru_cache(maxsize=2)
@as_selection_error()
def patch_encoder(files: ModelFiles, remote_code: bool) -> PatchEncoder:
    network = networks.load(files, remote_code)
    assert isinstance(network, ImageNetwork)
    with networks.loading(f"The embedder {files.name!r} gives no vectors for patches"), TURN:
        return PatchEncoder(network.model, network.processor)


@lru_cache(maxsize=1)
@as_selection_error()
def detector(files: ModelFiles, remote_code: bool) -> Detector:
    with networks.loading(f"{files.name!r} cannot be used as a detector"):
        from transformers import AutoModelForObjectDetection

        model, _ = load_whole(AutoModelForObjectDetection, files.folder, trust_remote_code=remote_code)
        return Detector(model.float(), load_processor(files, remote_code))
