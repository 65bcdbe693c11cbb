"""Makes "Label All Tasks" serve the pool's ranking.

With uncertainty sampling, Label Studio serves the tasks that have a prediction of the project's model
version, lowest score first. When there is none it serves random tasks, and does not say so. It also
shows no other version's predictions, so ours carry the project's own pre-annotations.
"""

import json
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from nextpick.connectors.label_studio.api import LabelStudio, LabelStudioError
from nextpick.connectors.label_studio.config import Result
from nextpick.connectors.label_studio.preannotations import VERSION_PREFIX
from nextpick.connectors.label_studio.tasks import Warn, digest_of

SAMPLING = "Uncertainty sampling"

Ranking = Sequence[tuple[int, Result]]
"""The ids of tasks, the best first, each with its pre-annotation."""


def own_version(project: Mapping[str, Any], versions: Mapping[str, int]) -> str:
    """The model version that the project had before ours took its place. Ours end in its name."""
    ours = (name for name in versions if name.startswith(VERSION_PREFIX))
    version: str = project["model_version"] or next(ours, "")
    return version.partition("+")[2] if version.startswith(VERSION_PREFIX) else version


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


def publish(
    studio: LabelStudio, versions: Mapping[str, int], own: str, ranking: Ranking, prelabels: bool, warn: Warn
) -> None:
    """The old ranking is served until the new one is whole. Named by its content, each is sent only once."""
    digest = digest_of(json.dumps(ranking), 6)
    version = f"{VERSION_PREFIX}{digest}+{own}" if own else VERSION_PREFIX + digest
    if versions.get(version) != len(ranking):
        if versions.get(version):
            studio.delete_version(version)
        for position, (task, result) in enumerate(ranking, 1):
            _add(studio, task, version, position / len(ranking), result, warn)
    studio.change_project(
        sampling=SAMPLING, model_version=version, **({"show_collab_predictions": True} if prelabels else {})
    )
    _delete_ours(studio, versions.keys() - {version})


def release(studio: LabelStudio, versions: Mapping[str, int], own: str) -> None:
    """Take our ranking away, and give the project its own model version back."""
    if versions.get(own) and any(name.startswith(VERSION_PREFIX) for name in versions):
        studio.change_project(model_version=own)
    _delete_ours(studio, versions)


def _add(studio: LabelStudio, task: int, version: str, score: float, result: Result, warn: Warn) -> None:
    try:
        studio.add_prediction(task, version, score, result)
    except LabelStudioError as error:
        # The task has just been deleted.
        if error.status == 400 and "does not exist" in str(error):
            return
        if error.status != 400 or not result:
            raise
        # A prediction that was made for an earlier interface must not cost the task its place.
        warn(f"Task {task} goes without its pre-annotation. {error}")
        _add(studio, task, version, score, [], warn)


def _delete_ours(studio: LabelStudio, versions: Iterable[str]) -> None:
    for version in versions:
        if version.startswith(VERSION_PREFIX):
            studio.delete_version(version)
