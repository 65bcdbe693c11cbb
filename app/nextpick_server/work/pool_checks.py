"""Whether a pool may take new settings and classes."""

from collections.abc import Sequence

from nextpick.schemas.goal_settings import FindGoal, GoalKind
from nextpick.schemas.pool_settings import PoolSettings
from nextpick_server.core.errors import Conflict, Invalid
from nextpick_server.store.pools import PoolRecord
from nextpick_server.tasks import TASKS
from nextpick_server.work.strategies import resolve_params


def check_settings(pool: PoolRecord, settings: PoolSettings, classes: list[str]) -> None:
    task = TASKS[settings.task]
    if settings.task != pool.settings.task and pool.version:
        raise Conflict("task_fixed", "A pool keeps its task once it has had a snapshot.", field="task")
    if pool.settings.box_unit and settings.box_unit != pool.settings.box_unit and pool.label_version:
        raise Conflict("box_unit_fixed", "The pool's boxes are in its present unit.", field="box_unit")
    if classes and not task.has_classes:
        raise Invalid("invalid_request", "A regression pool has no classes.", field="classes")
    if settings.labels_per_item > 1 and task.extend is not None:
        raise Invalid("invalid_request", "A region takes one label.", field="labels_per_item")
    if settings.pretrained_model and not task.has_own_encoder:
        detail = "Only a pool of spans or boxes has a pretrained_model. Others have an embedder."
        raise Invalid("invalid_request", detail, field="pretrained_model")
    if settings.control_share and not settings.holdout_in_effect:
        detail = "A control is scored on the holdout, so the pool needs a holdout too."
        raise Invalid("invalid_request", detail, field="control_share")
    if settings.holdout_share and task.extend is not None:
        raise Invalid("invalid_request", "A segmentation pool has no holdout.", field="holdout_share")
    if settings.control_share and task.label != "class":
        raise Invalid("invalid_request", "Only a classification pool has a control.", field="control_share")
    if pool.settings.holdout_in_effect and pool.labelled_count and settings.seed != pool.settings.seed:
        raise Conflict("seed_fixed", "The holdout is being drawn with the present seed.", field="seed")
    if settings.goal is not None:
        check_goal(settings.goal, settings.task, classes, open_classes=settings.open_classes)
    resolve_params(settings.strategy, settings.params, settings.task)


def check_goal(goal: GoalKind, task: str, classes: Sequence[str], *, open_classes: bool) -> None:
    if task not in goal.tasks:
        detail = (
            f"The goal {goal.kind} is for these tasks: {', '.join(goal.tasks)}. "
            f"The task of this pool is {task}."
        )
        raise Invalid("unsupported_goal", detail, field="goal")
    if TASKS[task].label == "class" and len(classes) == 1 and not open_classes:
        detail = f"The goal {goal.kind} needs two classes or more, and the pool has only {classes[0]!r}."
        raise Invalid("unsupported_goal", detail, field="goal")
    if isinstance(goal, FindGoal) and goal.class_ not in classes:
        detail = (
            f"The goal is to find {goal.class_!r}, and the pool has no such class. Declare it in classes."
        )
        raise Invalid("unknown_class", detail, field="goal.class")
