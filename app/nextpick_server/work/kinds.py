"""Every kind of job. A new one is a line here, and its handler's file in `nextpick_worker.jobs`."""

from collections.abc import Mapping
from typing import Any

from nextpick_server.work import auto_select, webhook_messages
from nextpick_server.work.embedding.packaging import PACKAGE
from nextpick_server.work.embedding.runs import EMBED
from nextpick_server.work.job_kind import Inputs, JobKind
from nextpick_server.work.parts import PASS
from nextpick_server.work.rankings import ASK, SELECT, SIMILAR, STEP, all_embedded, some_embedded
from nextpick_server.work.training import PREDICT, TRAIN

KINDS: Mapping[str, JobKind[Any]] = {
    kind.name: kind
    for kind in (
        SELECT,
        STEP,
        SIMILAR,
        ASK,
        EMBED,
        PACKAGE,
        PASS,
        JobKind("map", "maps.job:run_map", Inputs, is_ready=some_embedded),
        JobKind("groups", "groups:run_groups", Inputs, is_ready=all_embedded),
        TRAIN,
        PREDICT,
        JobKind("report", "report:run_report", Inputs, is_ready=all_embedded),
        JobKind("review", "review:run_review", Inputs, is_ready=some_embedded),
    )
}
AFTER_ANY_JOB = (webhook_messages.announce_job, auto_select.after_job)
"""Called like a kind's own `on_end`, and after it."""
