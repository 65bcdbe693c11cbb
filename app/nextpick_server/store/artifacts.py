"""Results of jobs that are too large for JSON. The job's row says which snapshot and labels one is about."""

import sqlalchemy as sa
from sqlalchemy import Connection

from nextpick_server.core.sql import among, bulk_select
from nextpick_server.core.tables import artifacts
from nextpick_server.store.jobs import JobRecord


def put(conn: Connection, job: JobRecord, content: bytes) -> None:
    conn.execute(artifacts.insert().values(job_seq=job.seq, pool_id=job.pool_id, content=content))


def read_slice(conn: Connection, job_seq: int, start: int, length: int) -> bytes:
    query = sa.select(sa.func.substr(artifacts.c.content, start + 1, length, type_=sa.LargeBinary))
    return bytes(conn.scalar(query.where(artifacts.c.job_seq == job_seq)) or b"")


def drop(conn: Connection, *job_seqs: int) -> None:
    conn.execute(artifacts.delete().where(among(artifacts.c.job_seq, job_seqs)))


def find(conn: Connection, job_seq: int) -> bytes | None:
    """Through the driver, which is quicker for many megabytes."""
    found = bulk_select(conn, sa.select(artifacts.c.content).where(artifacts.c.job_seq == job_seq))
    return bytes(found[0][0]) if found else None


def read(conn: Connection, job_seq: int) -> bytes:
    query = sa.select(artifacts.c.content).where(artifacts.c.job_seq == job_seq)
    return bytes(conn.execute(query).scalar_one())
