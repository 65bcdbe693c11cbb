"""What a pool's task decides: the shape of its labels and of its model's outputs."""

from nextpick_server.tasks import classes, detection, regression, segmentation, tokens
from nextpick_server.tasks.task import Task

TASKS: dict[str, Task] = {
    "classification": classes.CLASSIFICATION,
    "multilabel": classes.MULTILABEL,
    "regression": regression.REGRESSION,
    "detection": detection.DETECTION,
    "tokens": tokens.TOKENS,
    "segmentation": segmentation.SEGMENTATION,
}
