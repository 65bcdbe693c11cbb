"""A typed client for every route. Answers are in `nextpick.schemas`, and what it raises in `errors`."""

from nextpick.client.exports import ExportCalls
from nextpick.client.insights import InsightCalls
from nextpick.client.keys import KeyCalls
from nextpick.client.labelling import LabellingCalls
from nextpick.client.snapshots import SnapshotCalls
from nextpick.client.suggestions import SuggestionCalls
from nextpick.client.trained import ModelCalls

__all__ = ["Client"]


class Client(SnapshotCalls, ExportCalls, LabellingCalls, SuggestionCalls, ModelCalls, InsightCalls, KeyCalls):
    """A connection to one service. Threads may share it. Close it, or use it in a `with` block."""
