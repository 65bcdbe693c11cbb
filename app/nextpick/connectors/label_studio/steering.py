"""Makes "Label All Tasks" serve the pool's ranking.

With uncertainty sampling, Label Studio serves the tasks that have a prediction of the project's model
version, lowest score first. When there is none it serves random tasks, and does not say so.
"""

import hashlib
import json
from collections.abc import Mapping, Sequence
from typing import Any

from nextpick.connectors.label_studio.api import LabelStudio, LabelStudioError
from nextpick.connectors.label_studio.tasks import Warn

SAMPLING = "Uncertainty sampling"
VERSION_PREFIX = "nextpick-"

Order = Sequence[tuple[int, list[dict[str, Any]]]]
"""Tasks, each with its pre-label's result."""


def is_steered(project: Mapping[str, Any], versions: Mapping[str, int], warn: Warn) -> bool:
    """Warns if the project has been steered before, and something has undone that."""
    ours = {name for name in versions if name.startswith(VERSION_PREFIX)}
    version = project["model_version"]
    if not ours:
        return False
    if project["sampling"] != SAMPLING:
        cause = f"its task sampling is {project['sampling']!r}"
    elif not version:
        cause = "it has no model version, which happens when predictions are hidden"
    elif version not in ours:
        cause = f"its model version is {version!r}"
    elif not versions[version]:
        cause = "the ranking's predictions were deleted"
    else:
        return True
    warn(f"The project has been serving tasks in random order, or not in ours: {cause}. Setting it back.")
    return False


def publish(studio: LabelStudio, versions: Mapping[str, int], order: Order, prelabels: bool) -> None:
    """The old order is served until the new one is whole. Named by its content, an order goes in once."""
    version = VERSION_PREFIX + hashlib.blake2b(json.dumps(order).encode(), digest_size=6).hexdigest()
    if versions.get(version) != len(order):
        if versions.get(version):
            studio.delete_version(version)
        for position, (task, result) in enumerate(order, 1):
            try:
                studio.add_prediction(task, version, position / len(order), result)
            except LabelStudioError as error:
                # The task has just been deleted.
                if error.status != 400 or "does not exist" not in str(error):
                    raise
    studio.change_project(
        sampling=SAMPLING, model_version=version, **({"show_collab_predictions": True} if prelabels else {})
    )
    for old in versions:
        if old.startswith(VERSION_PREFIX) and old != version:
            studio.delete_version(old)
