"""Finds a model's files, and names their exact revision so that two workers never use different weights."""

import hashlib
import json
from dataclasses import dataclass
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from nextpick.embedders import hub
from nextpick.images import NEEDS_EXTRA
from nextpick.inference import Embedder

MAX_TOKENS = 8192
"""How much of a text is read in a new embedding space."""

# Weights as pickles can run code when they are loaded, so none is fetched for a transformer.
_FILES = ["*.json", "*.txt", "*.model", "model*.safetensors"]
# Older models have a Dense layer only in torch's format, of which sentence-transformers reads just tensors.
_MODULE_FILES = ["*.jinja", "*/model*.safetensors", "*_Dense/pytorch_model.bin"]
_READ_FOR_POOLING = {
    # Modules lie in numbered folders. A training run's checkpoints beside them are not the model.
    "modules": [*_FILES, "*.jinja", *(f"*[0-9]_*/**/{name}" for name in (*_FILES, "pytorch_model.bin"))],
    "plain": [*_FILES, "*/config.json"],
}


class EmbedderError(ValueError):
    """A model cannot be found, loaded or used. The message says why."""


@dataclass(frozen=True)
class ModelFiles:
    embedder: Embedder
    folder: Path

    @property
    def name(self) -> str:
        return self.embedder.model

    def json(self, name: str) -> Any:
        return _json(self.name, self.folder / name)

    def paths(self) -> list[Path]:
        return _paths(self.folder, self.embedder.pooling)


def require_extra() -> None:
    if not all(map(find_spec, ("sentence_transformers", "py3langid", "PIL"))):
        raise EmbedderError(f"Embedding texts and images {NEEDS_EXTRA}")


def locate(name: str, revision: str | None, remote_code: bool) -> ModelFiles:
    """For a new space. `name` is an absolute path or a model on the hub."""
    folder, revision = _find(name, revision, remote_code, "modules")
    # transformers 5 saves the settings of a processor's parts in one file.
    nested = "image_processor" in _json(name, folder / "processor_config.json")
    if (folder / "preprocessor_config.json").exists() or (
        nested and not _json(name, folder / "modules.json")
    ):
        return ModelFiles(Embedder(model=name, revision=revision, field="image"), folder)
    embedder = Embedder(model=name, revision=revision, field="text", max_tokens=MAX_TOKENS, prompts=True)
    return ModelFiles(embedder, folder)


def locate_again(embedder: Embedder, remote_code: bool) -> ModelFiles | None:
    """For a space that exists. None if the model is a folder whose files have changed."""
    folder, revision = _find(embedder.model, embedder.revision, remote_code, embedder.pooling)
    return ModelFiles(embedder, folder) if revision == embedder.revision else None


def _find(name: str, revision: str | None, remote_code: bool, pooling: str) -> tuple[Path, str]:
    require_extra()
    folder = Path(name)
    if not folder.is_absolute():
        folder = _download(name, revision, remote_code)
        return folder, folder.name
    if not any((folder / file).is_file() for file in ("config.json", "modules.json")):
        raise EmbedderError(f"{name} is no model's folder: it has no config.json.")
    stamps = tuple((path, path.stat().st_size, path.stat().st_mtime_ns) for path in _paths(folder, pooling))
    return folder, _digest(stamps)


def _paths(folder: Path, pooling: str) -> list[Path]:
    return sorted(path for pattern in (*_READ_FOR_POOLING[pooling], "*.py") for path in folder.glob(pattern))


def _json(model: str, path: Path) -> Any:
    try:
        return json.loads(path.read_bytes()) if path.exists() else {}
    except ValueError:
        raise EmbedderError(f"The file {path.name} of the model {model!r} is not JSON.") from None


def _download(name: str, revision: str | None, remote_code: bool) -> Path:
    try:
        return hub.download(name, revision, [*_FILES, *_MODULE_FILES, *(["*.py"] if remote_code else [])])
    # The hub's client passes on the errors of whichever HTTP library it is built on.
    except Exception as error:
        cause = str(error).strip().partition("\n")[0][:300]
        raise EmbedderError(f"The model {name!r} could not be fetched from Hugging Face: {cause}") from None


@lru_cache(maxsize=8)
def _digest(stamps: tuple[tuple[Path, int, int], ...]) -> str:
    """It hashes the contents, since copies on two machines differ in their times."""
    whole = hashlib.sha256()
    for path, _, _ in stamps:
        with path.open("rb") as file:
            whole.update(hashlib.file_digest(file, "sha256").digest())
    return whole.hexdigest()
