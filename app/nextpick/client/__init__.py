"""A typed client for every route. Answers are in `nextpick.schemas`, and what it raises in `errors`."""

from nextpick.client.goals import GoalCalls
from nextpick.client.insights import InsightCalls
from nextpick.client.items import ItemCalls
from nextpick.client.jobs import JobCalls
from nextpick.client.keys import KeyCalls
from nextpick.client.labelling import LabellingCalls
from nextpick.client.pools import PoolCalls
from nextpick.client.snapshots import SnapshotCalls
from nextpick.client.suggestions import SuggestionCalls
from nextpick.client.trained import ModelCalls

__all__ = ["Client"]


class Client(
    PoolCalls,
    SnapshotCalls,
    LabellingCalls,
    GoalCalls,
    SuggestionCalls,
    ModelCalls,
    JobCalls,
    ItemCalls,
    InsightCalls,
    KeyCalls,
):
    """A connection to one service. Threads may share it. Close it, or use it in a `with` block."""
