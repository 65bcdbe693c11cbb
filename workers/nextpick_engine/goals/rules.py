"""The rule for each kind of goal in `store/goal_settings.py`."""

from collections.abc import Callable, Mapping
from typing import Any

from nextpick_worker.jobs.goals import accuracy, find, finish
from nextpick_worker.jobs.goals.situation import Decision, Situation

RULES: Mapping[str, Callable[[Any, Situation], Decision]] = {
    "model": accuracy.decide,
    "finish": finish.decide,
    "find": find.decide,
}
