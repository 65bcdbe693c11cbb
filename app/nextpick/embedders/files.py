"""Finds a model's files, and names their exact revision so that two workers never use different weights."""

import hashlib
import json
from dataclasses import dataclass
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from nextpick.images import NEEDS_EXTRA
from nextpick_engine.errors import SelectionError

# Weights as pickles can run code when they are loaded, so none is fetched for a transformer.
_FILES = ["*.json", "*.txt", "*.model", "model*.safetensors"]
_LEGACY_FILES = [*_FILES, "*/config.json"]
# Older models have a Dense layer only in torch's format, of which sentence-transformers reads just tensors.
_MODULE_FILES = ["*.jinja", "*/model*.safetensors", "*_Dense/pytorch_model.bin"]
# Modules lie in numbered folders. A training run's checkpoints beside them are not the model.
_FOLDER_FILES = [*_FILES, "*.jinja", *(f"*[0-9]_*/**/{name}" for name in (*_FILES, "pytorch_model.bin"))]


@dataclass(frozen=True)
class ModelFiles:
    name: str
    folder: Path
    revision: str
    legacy: bool = False
    """For a space that release 0.1 began, which has to go on with that release's vectors."""

    @property
    def field(self) -> str:
        """What it reads of an item's data."""
        # transformers 5 saves the settings of a processor's parts in one file.
        nested = "image_processor" in self.json("processor_config.json") and not self.json("modules.json")
        has_own_file = (self.folder / "preprocessor_config.json").exists()
        return "image" if has_own_file or (nested and not self.legacy) else "text"

    def json(self, name: str) -> Any:
        path = self.folder / name
        try:
            return json.loads(path.read_bytes()) if path.exists() else {}
        except ValueError:
            raise SelectionError(f"The file {name} of the model {self.name!r} is not JSON.") from None


def require_extra() -> None:
    if not all(map(find_spec, ("sentence_transformers", "py3langid", "PIL"))):
        raise SelectionError(f"Embedding texts and images {NEEDS_EXTRA}")


def locate(name: str, revision: str | None, remote_code: bool, legacy: bool = False) -> ModelFiles:
    """`name` is an absolute path or a model on the hub. A folder has only the revision that is in it."""
    require_extra()
    if not Path(name).is_absolute():
        folder = _download(name, revision, remote_code)
        return ModelFiles(name, folder, folder.name, legacy)
    folder = Path(name)
    if not any((folder / file).is_file() for file in ("config.json", "modules.json")):
        raise SelectionError(f"{name} is no model's folder: it has no config.json.")
    patterns = _LEGACY_FILES if legacy else _FOLDER_FILES
    paths = sorted(path for pattern in (*patterns, "*.py") for path in folder.glob(pattern))
    stamps = tuple((path, path.stat().st_size, path.stat().st_mtime_ns) for path in paths)
    return ModelFiles(name, folder, _digest(stamps), legacy)


def _download(name: str, revision: str | None, remote_code: bool) -> Path:
    from huggingface_hub import snapshot_download
    from huggingface_hub.utils.tqdm import disable_progress_bars

    disable_progress_bars()
    patterns = [*_FILES, *_MODULE_FILES, *(["*.py"] if remote_code else [])]
    try:
        return Path(snapshot_download(name, revision=revision, allow_patterns=patterns))
    # The hub's client passes on the errors of whichever HTTP library it is built on.
    except Exception as error:
        cause = str(error).strip().partition("\n")[0][:300]
        raise SelectionError(f"The model {name!r} could not be fetched from Hugging Face: {cause}") from None


@lru_cache(maxsize=8)
def _digest(stamps: tuple[tuple[Path, int, int], ...]) -> str:
    """Of the contents, since copies on two machines differ in their times."""
    whole = hashlib.sha256()
    for path, _, _ in stamps:
        with path.open("rb") as file:
            whole.update(hashlib.file_digest(file, "sha256").digest())
    return whole.hexdigest()
