"""Where a pool's goal stands."""

from datetime import datetime
from typing import Any

from nextpick.client.connection import Connection, polls, pool_path
from nextpick.client.insight_models import Estimate
from nextpick.client.models import Answer


class AccuracyPoint(Answer):
    labels: int
    accuracy: Estimate


class ModelFigures(Answer):
    training_labels: int
    holdout_labels: int
    accuracy: Estimate | None
    curve: list[AccuracyPoint]
    expected_gain: float | None
    stopped_by: str | None
    model: int | None


class Audit(Answer):
    number: int
    risk: float
    items: int
    labelled: int
    wrong: int


class Certificate(Answer):
    max_error: float
    confidence: float
    items: int
    allowed_errors: int
    machine_labels: int
    audit: int | None
    model: int | None


class FinishFigures(Answer):
    allowed_errors: int
    expected_errors: int | None
    skipped: int
    without_vector: int
    audit: Audit | None
    certificate: Certificate | None


class Left(Answer):
    value: int
    low: int
    high: int


class RecallPoint(Answer):
    read: int
    found: int


class FindFigures(Answer):
    found: int
    read: int
    unread: int
    skipped: int
    left: Left | None
    recall_at_least: float | None
    curve: list[RecallPoint]
    sampled: int
    stopped_by: str | None


class GoalStatus(Answer):
    goal: dict[str, Any]
    state: str
    phase: str
    message: str
    labels_left: int | None
    machine_labels: int
    model: ModelFigures | None
    finish: FinishFigures | None
    find: FindFigures | None
    decided_at: datetime | None
    stale: bool
    computing: bool
    error: str | None


class Revoked(Answer):
    revoked: int


class GoalCalls(Connection):
    def goal(self, pool: str, *, wait: float = 600) -> GoalStatus:
        """Waits up to `wait` seconds for a job that is judging the goal."""
        first = None
        for poll in polls(wait):
            status = self._call(
                GoalStatus, "GET", pool_path(pool, "/goal"), query={"wait": poll}, patience=poll
            )
            first = first or status
            # While labels keep coming, there is always another such job.
            if not status.computing or status.decided_at != first.decided_at:
                break
        return status

    def revoke_machine_labels(self, pool: str) -> Revoked:
        """With their certificate. A goal `finish` then needs a new audit."""
        return self._call(Revoked, "DELETE", pool_path(pool, "/machine-labels"))
