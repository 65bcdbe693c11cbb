"""The files of a pool's embedders, as exports hold them. A worker makes them once, and can do so again."""

from collections.abc import Iterator
from typing import NamedTuple

import sqlalchemy as sa
from sqlalchemy import Connection

from nextpick_server.core.db import Database
from nextpick_server.core.errors import Conflict
from nextpick_server.core.sql import put_row
from nextpick_server.core.tables import encoder_parts, encoders

PART_BYTES = 4 * 2**20


class StoredEncoder(NamedTuple):
    upload: str
    runtime: str
    """`onnx` or `torch`."""
    files: dict[str, int]
    """The number of parts of each."""


def find(conn: Connection, pool_id: int, digest: str) -> StoredEncoder | None:
    query = sa.select(*encoders.c[StoredEncoder._fields])
    row = conn.execute(query.where(encoders.c.pool_id == pool_id, encoders.c.digest == digest)).first()
    return None if row is None else StoredEncoder(*row)


def add_part(conn: Connection, pool_id: int, upload: str, file: str, part: int, content: bytes) -> None:
    """Needs no lock, since nothing reads an upload until it is published."""
    values = {"pool_id": pool_id, "upload": upload, "file": file, "part": part, "content": content}
    conn.execute(encoder_parts.insert().values(values))


def publish(conn: Connection, pool_id: int, digest: str, encoder: StoredEncoder) -> None:
    """What earlier attempts left goes. Needs the pool's lock."""
    put_row(conn, encoders, pool_id=pool_id, digest=digest, **encoder._asdict())
    published, parts = sa.select(encoders.c.upload).where(encoders.c.pool_id == pool_id), encoder_parts.c
    conn.execute(encoder_parts.delete().where(parts.pool_id == pool_id, parts.upload.not_in(published)))


def drop_tuned(conn: Connection, pool_id: int, weights: str) -> None:
    """`weights` is the digest of a tuned encoder's weights, with which its own digest begins."""
    own = (encoders.c.pool_id == pool_id) & encoders.c.digest.startswith(weights)
    uploads = sa.select(encoders.c.upload).where(own)
    parts = encoder_parts.c
    conn.execute(encoder_parts.delete().where(parts.pool_id == pool_id, parts.upload.in_(uploads)))
    conn.execute(encoders.delete().where(own))


def read(db: Database, pool_id: int, encoder: StoredEncoder, file: str) -> Iterator[bytes]:
    parts = encoder_parts.c
    query = sa.select(parts.content).where(
        parts.pool_id == pool_id, parts.upload == encoder.upload, parts.file == file
    )
    for part in range(encoder.files[file]):
        with db.read() as conn:
            content = conn.scalar(query.where(parts.part == part))
        if content is None:
            raise Conflict("export_interrupted", "The model's encoder was removed during the export.")
        yield bytes(content)
