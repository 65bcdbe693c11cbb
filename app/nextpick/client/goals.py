"""Where a pool's goal stands."""

from nextpick.client.connection import Connection, polls, pool_path
from nextpick.schemas.goals import GoalStatus, Revoked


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
