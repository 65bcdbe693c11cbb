"""Which models a pool may name."""

import os.path
import re
from fnmatch import fnmatchcase
from pathlib import Path

from nextpick_server.core.errors import Forbidden
from nextpick_server.core.settings import Settings

AUTO = "auto"
_HUB_NAME = re.compile(r"\w[\w.-]*(/\w[\w.-]*)?", re.ASCII)


def require_allowed(model: str | None, settings: Settings, field: str = "embedder") -> None:
    """The answer does not depend on what exists, so a caller learns nothing about the workers' disks."""
    if model is None or model == AUTO:
        return
    is_folder = Path(model).is_absolute()
    # Spelled in one way only, so that `..` cannot lead out of a pattern. Nor does `*` allow any folder.
    well_formed = os.path.normpath(model) == model if is_folder else _HUB_NAME.fullmatch(model)
    patterns = [pattern for pattern in settings.embedders if Path(pattern).is_absolute() == is_folder]
    if not well_formed or not any(fnmatchcase(model, pattern) for pattern in patterns):
        detail = (
            f"The {field} {model!r} is not allowed. The operator lists models' names and folders' absolute "
            "paths in NEXTPICK_EMBEDDERS."
        )
        raise Forbidden("embedder_not_allowed", detail, field=field)
