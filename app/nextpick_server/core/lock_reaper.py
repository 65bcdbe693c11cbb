"""Frees the locks that a frozen or vanished process holds in Postgres.

Postgres's own timeouts do not reach a client that stops in the middle of a COPY, and such a client would
keep its pool's lock, and with it every annotator of that pool, waiting for ever.
"""

import logging

import sqlalchemy as sa

from nextpick_server.core.db import Database
from nextpick_server.core.postgres import APPLICATION_NAME

log = logging.getLogger(__name__)

STALLED_SECONDS = 10

_END_STALLED = sa.text("""
    SELECT pg_terminate_backend(pid) FROM pg_stat_activity
    WHERE datname = current_database() AND usename = current_user AND application_name = :name
      AND wait_event IN ('ClientRead', 'ClientWrite')
      AND state_change < clock_timestamp() - make_interval(secs => :seconds)
      AND pid IN (SELECT unnest(pg_blocking_pids(pid)) FROM pg_stat_activity WHERE wait_event_type = 'Lock')
""")


def end_stalled(db: Database, seconds: float = STALLED_SECONDS) -> None:
    """End the service's own sessions that have long waited for their client while others wait for them."""
    if not db.is_sqlite:
        with db.read() as conn:
            ended = conn.execute(_END_STALLED, {"name": APPLICATION_NAME, "seconds": seconds}).all()
        if ended:
            log.warning("Ended %d stalled database sessions that held others up.", len(ended))
