"""Fetches a model from Hugging Face, and asks the hub only for what the cache lacks."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

SILENT_SECONDS = 20
"""How long the hub may leave a request unanswered."""

_found: dict[tuple[str, str | None, tuple[str, ...]], Path] = {}


def download(name: str, revision: str | None, patterns: Sequence[str]) -> Path:
    """The folder of that commit. Without `revision`, of the one that this machine fetched last."""
    key = (name, revision, tuple(patterns))
    if key not in _found or not _found[key].is_dir():
        folder = _snapshot(name, revision, patterns)
        _found[key] = _found[name, folder.name, tuple(patterns)] = folder
    return _found[key]


def _snapshot(name: str, revision: str | None, patterns: Sequence[str]) -> Path:
    from huggingface_hub import get_cached_repo_tree, snapshot_download
    from huggingface_hub.errors import CachedRepoTreeNotFoundError, LocalEntryNotFoundError
    from huggingface_hub.utils.tqdm import disable_progress_bars

    disable_progress_bars()
    with suppress(CachedRepoTreeNotFoundError, LocalEntryNotFoundError):
        # Without the list of its files, a copy that another library made could lack some unnoticed.
        get_cached_repo_tree(name, revision=revision)
        return Path(
            snapshot_download(name, revision=revision, allow_patterns=[*patterns], local_files_only=True)
        )
    with quiet_hub():
        return Path(snapshot_download(name, revision=revision, allow_patterns=[*patterns]))


@contextmanager
def quiet_hub() -> Iterator[None]:
    """The hub's client sends no telemetry, and gives up on a silent server, which it would not by itself."""
    from huggingface_hub import constants, get_session

    def limit(request: Any) -> None:
        given = request.extensions["timeout"]
        request.extensions["timeout"] = {step: seconds or SILENT_SECONDS for step, seconds in given.items()}

    # The program may have imported it before nextpick set the variable.
    constants.HF_HUB_DISABLE_TELEMETRY |= os.environ.get("HF_HUB_DISABLE_TELEMETRY") == "1"
    hooks = get_session().event_hooks["request"]
    hooks.append(limit)
    try:
        yield
    finally:
        hooks.remove(limit)
