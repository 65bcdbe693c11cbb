"""The tasks that the service can train, measure and label for. A new one is a file here and a line below."""

from collections.abc import Mapping

from nextpick_engine.tasks.base import Task
from nextpick_engine.tasks.classification import Classification
from nextpick_engine.tasks.multilabel import MultiLabel
from nextpick_engine.tasks.regression import Regression
from nextpick_engine.tasks.spans import Spans

TASKS: Mapping[str, type[Task]] = {
    task.name: task for task in (Classification, MultiLabel, Regression, Spans)
}
