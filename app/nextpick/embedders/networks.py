"""Loads an embedder."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache

from nextpick.embedders.files import EmbedderError, ModelFiles
from nextpick.embedders.hub import quiet_hub
from nextpick.embedders.image_network import ImageNetwork
from nextpick.embedders.text_network import TextNetwork

Network = TextNetwork | ImageNetwork


@lru_cache(maxsize=2)
def load(files: ModelFiles, remote_code: bool) -> Network:
    """On the CPU, so that whatever goes wrong here is the model's fault and not a GPU's."""
    field = files.embedder.field
    with loading(f"The model {files.name!r} cannot embed {field}s"):
        return (ImageNetwork if field == "image" else TextNetwork)(files, remote_code)


@contextmanager
def loading(failure: str) -> Iterator[None]:
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        # A model's own code, or its backbone, may lie in another repository.
        with quiet_hub():
            yield
    except EmbedderError:
        raise
    # A model of another kind, or a damaged one, can fail anywhere inside transformers.
    except Exception as error:
        cause = " ".join(str(error).split())[:300]
        if "trust_remote_code" in str(error):
            cause = "it brings code of its own, which runs only with NEXTPICK_EMBEDDER_CODE=true."
        raise EmbedderError(f"{failure}: {cause}") from None
