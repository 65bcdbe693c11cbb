"""A snapshot sent in parts. They wait in the database, so any API process can take any request."""

import uuid
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from sqlalchemy import ColumnElement, Connection

from nextpick.schemas.snapshots import Part, Snapshot, Upload
from nextpick_server.api.snapshots import reading
from nextpick_server.core.db import Database
from nextpick_server.core.errors import Conflict, Invalid, NotFound, TooLarge
from nextpick_server.core.settings import Settings
from nextpick_server.core.sql import Now, among, bulk_insert, bulk_select, put_row, slices
from nextpick_server.core.tables import upload_parts, upload_pieces, uploads
from nextpick_server.store import pools as pool_store
from nextpick_server.store.layers import CHUNK_BYTES
from nextpick_server.store.pools import PoolRecord

CONTINUED = "continued"
"""The format of a part that goes on with the file of the part before."""


def start(conn: Connection, pool: PoolRecord) -> Upload:
    upload = Upload(id=uuid.uuid4().hex)
    conn.execute(uploads.insert().values(id=upload.id, pool_id=pool.id, created_at=Now()))
    return upload


def result(conn: Connection, pool: str, upload_id: str, *, lock: bool = False) -> Snapshot | None:
    """The upload's snapshot, if it has been committed."""
    pool_id = pool_store.get(conn, pool).id
    query = sa.select(uploads.c.result).where(uploads.c.id == upload_id, uploads.c.pool_id == pool_id)
    upload = conn.execute(query.with_for_update() if lock else query).first()
    if upload is None:
        detail = f"The pool has no upload {upload_id!r}. One also ends when it expires or items are erased."
        raise NotFound("upload_not_found", detail)
    return None if upload.result is None else Snapshot.model_validate(upload.result)


def _require_open(conn: Connection, pool: str, upload_id: str) -> None:
    if result(conn, pool, upload_id, lock=True) is not None:
        raise Conflict("upload_committed", "The upload has been committed.")


def put_part(
    db: Database, pool: str, upload_id: str, number: int, path: Path, format: str, limit: int
) -> Part:
    """A part counts only once all its pieces are in. Sent again, it takes the place of the first."""
    token, size = uuid.uuid4().hex, path.stat().st_size
    with db.read() as conn:
        others = (upload_parts.c.upload_id == upload_id) & (upload_parts.c.number != number)
        sent = conn.scalar(sa.select(sa.func.sum(upload_parts.c.size)).where(others)) or 0
        if sent + size > limit:
            raise TooLarge("body_too_large", f"The parts together are over the limit of {limit:,} bytes.")
    with path.open("rb") as file:
        for position, content in enumerate(iter(partial(file.read, CHUNK_BYTES), b"")):
            with db.write() as conn:
                _require_open(conn, pool, upload_id)
                bulk_insert(
                    conn, upload_pieces, upload_pieces.c.keys(), [(upload_id, token, position, content)]
                )
    with db.write() as conn:
        _require_open(conn, pool, upload_id)
        put_row(conn, upload_parts, upload_id=upload_id, number=number, token=token, format=format, size=size)
    return Part(number=number, size=size)


def _files(db: Database, upload_id: str) -> list[list[Any]]:
    """The parts, with those of one file together."""
    query = sa.select(upload_parts).where(upload_parts.c.upload_id == upload_id)
    files: list[list[Any]] = []
    with db.read() as conn:
        for part in conn.execute(query.order_by(upload_parts.c.number)):
            if part.format != CONTINUED or not files:
                files.append([])
            files[-1].append(part)
    return files


def memory_needed(db: Database, upload_id: str) -> int:
    files = _files(db, upload_id)
    return max((reading.memory_needed(own[0].format, sum(p.size for p in own)) for own in files), default=0)


def fetch_files(db: Database, upload_id: str, count: int, path: Path, settings: Settings) -> Iterator[str]:
    """Write each file to `path` in turn, and yield its format."""
    files = _files(db, upload_id)
    for number in sorted({part.number for parts in files for part in parts} ^ set(range(1, count + 1))):
        fault = "is missing" if number <= count else "was sent too"
        raise Invalid(
            "wrong_parts", f"The commit names {count} parts, but part {number} {fault}.", field="parts"
        )
    for parts in files:
        if (format := parts[0].format) == CONTINUED:
            raise Invalid("wrong_parts", "Part 1 has no part before it to continue.", field="parts")
        if sum(part.size for part in parts) > (limit := reading.size_limit(format, settings)):
            detail = f"The file that begins in part {parts[0].number} is over the limit of {limit:,} bytes."
            raise TooLarge("body_too_large", detail)
        with path.open("wb") as file:
            for part in parts:
                file.writelines(_pieces(db, part))
        yield format


def _pieces(db: Database, part: Any) -> Iterator[bytes]:
    own = sa.select(upload_pieces.c.content).where(
        upload_pieces.c.upload_id == part.upload_id, upload_pieces.c.token == part.token
    )
    for position in range(-(-part.size // CHUNK_BYTES)):
        with db.read() as conn:
            found = bulk_select(conn, own.where(upload_pieces.c.position == position))
        if not found:
            raise Conflict("upload_committed", "The upload has ended meanwhile.", retry_after=1)
        yield found[0][0]


def mark_committed(conn: Connection, snapshot: Snapshot, *, upload_id: str) -> None:
    update = uploads.update().where(uploads.c.id == upload_id, uploads.c.result.is_(None))
    if not conn.execute(update.values(result=snapshot.model_dump())).rowcount:
        raise Conflict("upload_committed", "The upload has ended meanwhile.", retry_after=1)


def drop_parts(db: Database, upload_id: str) -> None:
    own, place = upload_pieces.c.upload_id == upload_id, upload_pieces.c["token", "position"]
    with db.write() as conn:
        conn.execute(upload_parts.delete().where(upload_parts.c.upload_id == upload_id))
        pieces = conn.execute(sa.select(*place).where(own)).all()
    for some in slices([tuple(piece) for piece in pieces], 16):
        with db.write() as conn:
            conn.execute(upload_pieces.delete().where(own, sa.tuple_(*place).in_(some)))


def drop(db: Database, where: ColumnElement[bool]) -> None:
    with db.read() as conn:
        upload_ids = conn.scalars(sa.select(uploads.c.id).where(where)).all()
    for upload_id in upload_ids:
        drop_parts(db, upload_id)
        with db.write() as conn:
            conn.execute(upload_pieces.delete().where(upload_pieces.c.upload_id == upload_id))
            conn.execute(uploads.delete().where(uploads.c.id == upload_id))


def discard_parts(conn: Connection, pool_id: int) -> None:
    """For an erasure. What a part holds is known only at its commit, so uploads that have any must go."""
    of_pool = sa.select(uploads.c.id).where(uploads.c.pool_id == pool_id)
    conn.execute(of_pool.where(uploads.c.result.is_(None)).with_for_update())
    begun = sa.exists().where(upload_pieces.c.upload_id == uploads.c.id)
    ids = conn.scalars(of_pool.where(begun)).all()
    for table in (upload_pieces, upload_parts):
        conn.execute(table.delete().where(among(table.c.upload_id, ids)))
    conn.execute(uploads.delete().where(among(uploads.c.id, ids), uploads.c.result.is_(None)))
