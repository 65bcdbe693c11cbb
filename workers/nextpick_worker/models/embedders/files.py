"""Finds a model's files, and names their exact revision so that two workers never use different weights."""

import hashlib
from dataclasses import dataclass
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path

from nextpick.images import NEEDS_EXTRA
from nextpick_engine.errors import SelectionError

# Weights as pickles can run code when they are loaded, so none is fetched.
_FILES = ["*.json", "*.txt", "*.model", "model*.safetensors"]


@dataclass(frozen=True)
class ModelFiles:
    name: str
    folder: Path
    revision: str

    @property
    def field(self) -> str:
        """What it reads of an item's data."""
        return "image" if (self.folder / "preprocessor_config.json").exists() else "text"


def locate(name: str, revision: str | None, remote_code: bool) -> ModelFiles:
    """`name` is an absolute path or a model on the hub. A folder has only the revision that is in it."""
    if find_spec("transformers") is None or find_spec("PIL") is None:
        raise SelectionError(f"Embedding texts and images {NEEDS_EXTRA}")
    if not Path(name).is_absolute():
        folder = _download(name, revision, remote_code)
        return ModelFiles(name, folder, folder.name)
    folder = Path(name)
    if not (folder / "config.json").is_file():
        raise SelectionError(f"{name} is no model's folder: it has no config.json.")
    paths = sorted(path for pattern in (*_FILES, "*.py", "*/config.json") for path in folder.glob(pattern))
    stamps = tuple((path, path.stat().st_size, path.stat().st_mtime_ns) for path in paths)
    return ModelFiles(name, folder, _digest(stamps))


def _download(name: str, revision: str | None, remote_code: bool) -> Path:
    from huggingface_hub import snapshot_download
    from huggingface_hub.utils.tqdm import disable_progress_bars

    disable_progress_bars()
    patterns = [*_FILES, "*.py"] if remote_code else _FILES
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
