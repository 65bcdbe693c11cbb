"""The rule for each kind of goal in `nextpick.schemas.goal_settings`."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from nextpick_engine.goals import find, finish, model
from nextpick_engine.goals.base import Decision, GoalInput


class Rule(NamedTuple):
    state: type
    """A dataclass of JSON values that name no item. Its defaults are the state before the first step."""
    decide: Callable[[Any, GoalInput, Any], Decision]


RULES: Mapping[str, Rule] = {
    "model": Rule(model.ModelState, model.decide),
    "finish": Rule(finish.FinishState, finish.decide),
    "find": Rule(find.FindState, find.decide),
}
