"""The job that picks the items to ask a source of suggestions about."""

from dataclasses import dataclass

from nextpick_server.work.job_kind import Inputs, JobKind
from nextpick_server.work.rankings import all_embedded


@dataclass(frozen=True)
class AskInputs(Inputs):
    source: str = ""


ASK = JobKind("ask", "asking:run_asking", AskInputs, is_ready=all_embedded)
